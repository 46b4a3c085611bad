#include "python/frames/codes.h"

#include "python/frames/line_table.h"
#include "python/objects/string_decode.h"

/* About what the table and the allocator take for an entry and its strings. */
#define ENTRY_OVERHEAD_BYTES 160

struct stored_code {
	char *texts[PY_PART_LINES]; /* by part */
	uint32_t cell;
	struct python_line_table lines;
	struct python_line_mark marks[]; /* the table's bytes follow these */
};

static void free_texts(struct stored_code *stored)
{
	for (size_t part = 0; part < ARRAY_SIZE(stored->texts); part++)
		free(stored->texts[part]);
}

void python_codes_add(struct python_codes *codes, const struct code_copy *code)
{
	const struct py_code *head = &code->head->code;
	const struct py_text *lines = &head->parts[PY_PART_LINES];
	size_t mark_count = python_line_mark_count(lines->size);
	size_t size = sizeof(struct stored_code) + mark_count * sizeof(struct python_line_mark) +
		      lines->size;

	if (table_find(&codes->by_id, &head->id, sizeof(head->id)))
		return;

	struct stored_code *stored = table_add(&codes->by_id, &head->id, sizeof(head->id), size);
	if (!stored)
		return;
	for (size_t part = 0; part < ARRAY_SIZE(stored->texts); part++) {
		stored->texts[part] = python_string_decode(&head->parts[part], code->parts[part]);
		if (!stored->texts[part]) {
			free_texts(stored);
			table_remove(&codes->by_id, stored);
			return;
		}
		size += strlen(stored->texts[part]);
	}
	stored->lines = (struct python_line_table){
		.bytes =
			memcpy(stored->marks + mark_count, code->parts[PY_PART_LINES], lines->size),
		.size = lines->size,
		.first_line = head->first_line,
		.is_cut = lines->is_cut,
	};
	codes->bytes += size + ENTRY_OVERHEAD_BYTES;
}

void python_codes_set_cell(struct python_codes *codes, uint64_t id, uint32_t cell)
{
	struct stored_code *stored = table_find(&codes->by_id, &id, sizeof(id));

	if (stored)
		stored->cell = cell;
}

bool python_codes_describe(const struct python_codes *codes, const struct python_version *version,
			   const struct managed_frame *raw, struct frame *frame)
{
	struct stored_code *stored = table_find(&codes->by_id, &raw->code_id, sizeof(raw->code_id));

	if (!stored)
		return false;

	struct python_location location = { .line = (uint32_t)MAX(raw->position, 0) };
	if (raw->origin != ORIGIN_COMPILED)
		location =
			python_locate_marked(version, &stored->lines, stored->marks, raw->position);
	*frame = (struct frame){
		.kind = FRAME_PYTHON,
		.name = stored->texts[PY_PART_QUALNAME],
		.short_name = stored->texts[PY_PART_NAME],
		.system_name = "",
		.file = stored->texts[PY_PART_FILE],
		.line = location.line,
		.column = location.column,
		.start_line = stored->lines.first_line,
		.cell = stored->cell,
	};
	return true;
}

void python_codes_clear(struct python_codes *codes)
{
	table_for_each(struct stored_code, stored, &codes->by_id)
		free_texts(stored);
	table_clear(&codes->by_id);
	codes->bytes = 0;
}
