#include "python/tasks/chain_namer.h"

#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/marker.h"
#include "python/frames/cell.h"
#include "python/objects/ipython.h"
#include "python/objects/object_text.h"

#define MAX_STAMPED_BYTES 32

const char *chain_namer_keep(struct chain_namer *namer, char *text)
{
	AUTO_FREE char *consumed = text;

	if (!consumed || namer->copied_bytes > MAX_COPIED_BYTES)
		return NULL;
	namer->copied_bytes += strlen(consumed);
	return pool_string(namer->strings, consumed);
}

static const char *keep_member(struct chain_namer *namer, const struct object *code, size_t offset,
			       size_t limit)
{
	return chain_namer_keep(
		namer, object_text(namer->reader, object_word(namer->reader, code, offset), limit));
}

static uint64_t stamp_of(struct object_reader *reader, uint64_t address)
{
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	/* In every version the file, the names and the lines lie together, in that order. */
	uint8_t members[MAX_STAMPED_BYTES] = { 0 };
	size_t size = (size_t)layout->code_lines - layout->code_file + sizeof(uint64_t);

	reader_copy(reader, address + layout->code_file, members, MIN(size, sizeof(members)));
	return XXH3_64bits(members, sizeof(members));
}

static struct known_code *learn_code(struct chain_namer *namer, uint64_t address)
{
	struct object_reader *reader = namer->reader;
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	struct object code;
	struct object lines;
	struct py_text text;

	if (!object_load(reader, address, &code) ||
	    code.type->address != reader->runtime->interpreter.code_type ||
	    !object_load_as(reader, object_word(reader, &code, layout->code_lines), OBJECT_BYTES,
			    &lines) ||
	    !object_locate_text(reader, &lines, PY_MAX_LINE_TABLE_BYTES, &text))
		return NULL;

	struct frame frame = {
		.kind = FRAME_PYTHON,
		.name = keep_member(namer, &code, layout->code_qualname ?: layout->code_name,
				    PY_MAX_NAME_CHARACTERS),
		.short_name = keep_member(namer, &code, layout->code_name, PY_MAX_NAME_CHARACTERS),
		.system_name = "",
		.file = keep_member(namer, &code, layout->code_file, PY_MAX_FILE_CHARACTERS),
		.start_line = (uint32_t)object_word(reader, &code, layout->code_first_line),
	};
	if (!frame.name || !frame.short_name || !frame.file)
		return NULL;
	if (cell_is_of_kernel(frame.file))
		frame.cell = python_read_cell_number(reader, frame.file);

	size_t size = sizeof(struct known_code) + text.size;
	struct known_code *known = table_add(&namer->codes, &address, sizeof(address), size);
	if (!known)
		return NULL;
	if (!object_copy_text(reader, &lines, &text, known->line_bytes)) {
		table_remove(&namer->codes, known);
		return NULL;
	}
	namer->copied_bytes += size;
	known->frame = frame;
	known->bytecode_size = reader_is_from(reader, 11)
				       ? 2 * (int64_t)(uint32_t)object_first_word(reader, &code)
				       : INT32_MAX;
	known->lines = (struct python_line_table){ known->line_bytes, text.size, frame.start_line,
						   text.is_cut };
	return known;
}

static const struct known_code *code_at(struct chain_namer *namer, uint64_t address)
{
	struct known_code *known = table_find(&namer->codes, &address, sizeof(address));
	uint64_t stamp = stamp_of(namer->reader, address);

	if (known && known->stamp == stamp && known->doubt_count == namer->doubt_count)
		return known;
	if (known)
		table_remove(&namer->codes, known);
	known = learn_code(namer, address);
	if (known) {
		known->stamp = stamp;
		known->doubt_count = namer->doubt_count;
	}
	return known;
}

static bool describe_opaque(struct chain_namer *namer, const struct await_link *link,
			    struct frame *frame)
{
	const struct object_type *type = object_type_at(namer->reader, link->code);
	char name[sizeof(type->name) + sizeof("[awaitable: ]")];

	if (!link->code) {
		*frame = *marker_frame((enum cause)link->position);
		return true;
	}
	snprintf(name, sizeof(name), "[awaitable: %s]", type ? type->name : "");
	*frame = frame_named(FRAME_MARKER, pool_string(namer->strings, name));
	return frame->name;
}

static bool describe(struct chain_namer *namer, const struct await_link *link, struct frame *frame)
{
	const struct known_code *code = code_at(namer, link->code);

	/* Up to 3.10 a frame that has not started is one instruction before the first. */
	if (!code || link->position < (reader_is_from(namer->reader, 11) ? 0 : -2) ||
	    link->position > MIN(code->bytecode_size, INT32_MAX))
		return false;

	struct python_location location = python_locate(&namer->reader->runtime->version,
							&code->lines, (int32_t)link->position);
	*frame = code->frame;
	frame->line = location.line;
	frame->column = location.column;
	return true;
}

bool chain_namer_describe(struct chain_namer *namer, const struct await_chain *chain,
			  struct python_task *task)
{
	task->frames.count = 0;
	task->innermost_frame = 0;
	vector_for_each(link, &chain->links) {
		struct frame frame;

		if (!(link->frame ? describe : describe_opaque)(namer, link, &frame))
			return false;
		if (!equals(frame.short_name, "__await__") ||
		    !ends_with(frame.file, "asyncio/futures.py")) {
			task->innermost_frame = link->frame;
			task->innermost_index = task->frames.count;
		}
		frame.address = link->frame ? task->frames.count + 1 : 0;
		if (!vector_push(&task->frames, frame))
			return false;
	}
	return !chain->is_cut || vector_push(&task->frames, *marker_frame(CAUSE_PYTHON_DEPTH));
}
