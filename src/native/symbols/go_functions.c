#include "native/symbols/go_functions.h"

#define MAX_NAME_BYTES 4096
#define RECORD_NAME 4 /* in runtime._func */

/* runtime.functab */
struct __attribute__((packed)) go_entry {
	uint32_t code_offset;
	uint32_t record_offset;
};

static int compare_starts(const void *left, const void *right)
{
	uint32_t left_start = ((const struct go_entry *)left)->code_offset;
	uint32_t right_start = ((const struct go_entry *)right)->code_offset;

	return (left_start > right_start) - (left_start < right_start);
}

char *go_function_name(const struct go_frames *table, uint64_t address)
{
	struct cursor record = table->functions;
	struct cursor index = table->functions;
	struct cursor name = table->names;
	struct image_symbol function;

	if (!go_frames_function_at(table, address, &function))
		return NULL;

	struct go_entry wanted = { .code_offset = (uint32_t)(function.address - table->text) };
	const void *entries = cursor_take(&index, table->count * sizeof(wanted));
	const struct go_entry *entry =
		entries ? bsearch(&wanted, entries, table->count, sizeof(wanted), compare_starts)
			: NULL;
	if (!entry)
		return NULL;
	cursor_take(&record, (size_t)entry->record_offset + RECORD_NAME);
	cursor_take(&name, cursor_unsigned(&record, 4));
	if (record.failed || !cursor_has_more(&name) || !name.bytes[name.position])
		return NULL;
	return strndup((const char *)name.bytes + name.position,
		       MIN(name.size - name.position, MAX_NAME_BYTES));
}
