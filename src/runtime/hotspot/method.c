#include "runtime/hotspot/method.h"

#include <stdio.h>

#include "runtime/hotspot/class_name.h"
#include "runtime/hotspot/numbers.h"

#define MAX_SYMBOL_BYTES 1024
#define MAX_LINE_TABLE_BYTES (128 << 10)
#define HAS_LINE_TABLE 1

/* Any other byte but 0 has the step of the index in its upper bits, and that of the line below. */
#define LONG_STEPS 0xff
#define LINE_STEP_BITS 3

static bool read_symbol(const struct memory *memory, const struct vm_layout *layout,
			uint64_t symbol, char text[MAX_SYMBOL_BYTES])
{
	size_t length =
		MIN(vm_field_at(memory, symbol, layout->symbol_length), MAX_SYMBOL_BYTES - 1);

	text[length] = '\0';
	return length && memory_read(memory, symbol + layout->symbol_text.place, text, length) &&
	       strlen(text) == length;
}

/* The lowest bit of a pool's slot is a flag. */
static bool read_pool_symbol(const struct memory *memory, const struct vm_layout *layout,
			     const struct vm_object *pool, uint64_t index,
			     char text[MAX_SYMBOL_BYTES])
{
	uint64_t slot = pool->address + layout->pool_bytes.place + index * sizeof(slot);

	return index < vm_field_of(pool, layout->pool_length) &&
	       read_symbol(memory, layout, memory_word(memory, slot) & ~1ULL, text);
}

static bool read_names(const struct memory *memory, const struct vm_layout *layout,
		       const struct vm_object *body, struct java_method *method)
{
	char class_name[MAX_SYMBOL_BYTES], name[MAX_SYMBOL_BYTES], file[MAX_SYMBOL_BYTES] = "";
	struct vm_object pool;

	if (!vm_object_read(memory, vm_field_of(body, layout->body_pool), layout->pool_bytes,
			    &pool))
		return false;

	uint64_t class = vm_field_of(&pool, layout->pool_class);
	uint64_t file_index = vm_field_of(&pool, layout->pool_file)
				      ?: vm_field_at(memory, class, layout->class_file);
	if (!read_pool_symbol(memory, layout, &pool, vm_field_of(body, layout->body_name), name) ||
	    !read_symbol(memory, layout, vm_field_at(memory, class, layout->class_name),
			 class_name) ||
	    (file_index && !read_pool_symbol(memory, layout, &pool, file_index, file)))
		return false;
	method->identity.pool_cache = vm_field_of(&pool, layout->pool_cache);
	method->identity.loader = vm_field_at(memory, class, layout->class_loader);
	method->identity.loader_number = memory_word(
		memory, method->identity.loader + layout->loader_bytes.place - sizeof(uint64_t));

	/* A compiler other than javac may give a whole path. The JDK's generated classes have names
	 * that are no file's, and that differ between runs. */
	if (!strchr(file, '.'))
		*file = '\0';

	int folder = *file && !strchr(file, '/') ? (int)(base_name(class_name) - class_name) : 0;
	if (asprintf(&method->file, "%.*s%s", folder, class_name, file) < 0)
		method->file = NULL;
	class_name_make_stable(class_name);
	if (asprintf(&method->name, "%s.%s", class_name, name) < 0)
		method->name = NULL;
	return method->name && method->file;
}

static bool decode_lines(struct cursor table, uint32_t version, struct java_method *method)
{
	uint32_t index = 0, line = 0;

	for (uint8_t steps; (steps = cursor_byte(&table));) {
		if (steps == LONG_STEPS) {
			index += vm_next_signed_number(&table, version);
			line += vm_next_signed_number(&table, version);
		} else {
			index += steps >> LINE_STEP_BITS;
			line += steps & ((1 << LINE_STEP_BITS) - 1);
		}
		if (!vector_push(&method->lines,
				 (struct method_line){ (uint16_t)index, (uint16_t)line }))
			return false;
	}
	return !table.failed;
}

/* The table follows the bytecodes. */
static bool read_lines(const struct memory *memory, const struct vm *vm,
		       const struct vm_object *body, struct java_method *method)
{
	uint64_t start = method->identity.code + method->identity.code_size;
	uint64_t end = body->address + vm_field_of(body, vm->layout.body_words) * sizeof(end);

	if (!(vm_field_of(body, vm->layout.body_flags) & HAS_LINE_TABLE))
		return true;
	if (end <= start)
		return false;

	size_t size = MIN(end - start, MAX_LINE_TABLE_BYTES);
	AUTO_FREE uint8_t *bytes = malloc(size);
	return bytes && memory_read(memory, start, bytes, size) &&
	       decode_lines(cursor_over(bytes, size), vm->version, method);
}

bool java_method_read(const struct memory *memory, const struct vm *vm, uint64_t address,
		      struct java_method *method)
{
	const struct vm_layout *layout = &vm->layout;
	struct vm_object body;

	if (!vm_object_read(memory, vm_field_at(memory, address, layout->method_body),
			    layout->body_bytes, &body))
		return false;
	method->identity.code = body.address + body.size;
	method->identity.code_size = vm_field_of(&body, layout->body_code_size);
	return read_names(memory, layout, &body, method) && read_lines(memory, vm, &body, method);
}

bool java_method_equals(const struct java_method *left, const struct java_method *right)
{
	return memcmp(&left->identity, &right->identity, sizeof(left->identity)) == 0 &&
	       equals(left->name, right->name) && equals(left->file, right->file) &&
	       left->lines.count == right->lines.count &&
	       (!left->lines.count || memcmp(left->lines.items, right->lines.items,
					     left->lines.count * sizeof(*left->lines.items)) == 0);
}

/* The table is not sorted. Of rows with one index, Java takes the first if it is the very index,
 * and otherwise the last. */
static uint32_t line_at(const struct java_method *method, uint32_t index)
{
	struct method_line best = { 0 };

	vector_for_each(row, &method->lines) {
		if (row->index == index)
			return row->line;
		if (row->index < index && row->index >= best.index)
			best = *row;
	}
	return best.line;
}

struct frame java_method_frame(const struct java_method *method, int32_t index)
{
	struct frame frame = frame_named(FRAME_JAVA, method->name);

	frame.file = method->file;
	frame.line = line_at(method, (uint32_t)MAX(index, 0));
	frame.start_line = line_at(method, 0);
	return frame;
}

size_t java_method_bytes(const struct java_method *method)
{
	return strlen(method->name) + strlen(method->file) +
	       method->lines.capacity * sizeof(*method->lines.items);
}

void java_method_clear(struct java_method *method)
{
	free(method->name);
	free(method->file);
	vector_free(&method->lines);
}
