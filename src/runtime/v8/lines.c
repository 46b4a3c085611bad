#include "runtime/v8/lines.h"

#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_COLUMN_OFFSET 32
#define CHUNK_BYTES (64 << 10)
#define MAX_SOURCE_BYTES (128 << 20)
#define MAX_LINES (1 << 20)
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

/* `previous` is the character before the chunk, and becomes its last. */
static bool count_chunk(struct v8_lines *lines, const uint8_t *chunk, size_t count, bool is_wide,
			unsigned *previous)
{
	for (size_t i = 0; i < count; i++) {
		unsigned character = is_wide ? chunk[2 * i] | chunk[2 * i + 1] << 8 : chunk[i];
		uint32_t next = lines->length + (uint32_t)i + 1;

		if (character == '\n' && *previous == '\r')
			lines->starts.items[lines->starts.count - 1] = next;
		else if ((character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
			  character == PARAGRAPH_SEPARATOR) &&
			 (lines->starts.count == MAX_LINES || !vector_push(&lines->starts, next)))
			return false;
		*previous = character;
	}
	lines->length += (uint32_t)count;
	return true;
}

bool v8_lines_read(struct v8_heap *heap, const struct memory *memory, struct v8_script script,
		   struct v8_lines *lines)
{
	AUTO_FREE uint8_t *chunk = malloc(CHUNK_BYTES);
	struct py_text source, afterwards;
	unsigned previous = 0;

	if (!chunk || !v8_heap_source(heap, script, &source))
		return false;
	lines->line_offset =
		v8_small_integer(v8_heap_field(heap, script.address, SCRIPT_LINE_OFFSET));
	lines->column_offset =
		v8_small_integer(v8_heap_field(heap, script.address, SCRIPT_COLUMN_OFFSET));
	/* Of a source that is too long, the start has lines. */
	for (size_t done = 0; done < MIN(source.size, MAX_SOURCE_BYTES); done += CHUNK_BYTES) {
		size_t size = MIN(source.size - done, CHUNK_BYTES);

		if (!memory_read(memory, source.address + done, chunk, size))
			return false;
		if (!count_chunk(lines, chunk, size / source.width, source.width > 1, &previous))
			break;
	}
	return v8_heap_source(heap, script, &afterwards) && afterwards.address == source.address;
}

struct v8_location v8_lines_locate(const struct v8_lines *lines, int64_t position)
{
	if (position < 0 || position > lines->length)
		return (struct v8_location){ 0 };

	size_t breaks = vector_count_while(start, &lines->starts, *start <= position);
	int64_t line = (int64_t)breaks + 1 + lines->line_offset;
	int64_t column =
		position + 1 +
		(breaks ? -(int64_t)lines->starts.items[breaks - 1] : lines->column_offset);
	return line > 0 ? (struct v8_location){ (uint32_t)line, (uint32_t)MAX(column, 0) }
			: (struct v8_location){ 0 };
}
