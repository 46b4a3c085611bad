#include "native/symbols/go_functions.h"

#include "native/symbols/relocated_data.h"

/* The words of runtime.moduledata among which `gofunc` is. Its place changes between releases that
 * have the same table. */
#define FIRST_DATA_CANDIDATE 38
#define LAST_DATA_CANDIDATE 47

#define CHECKED_FUNCTIONS 16
#define MAX_SEARCHED_FUNCTIONS 4096

/* A runtime.inlinedCall. */
struct inlined_call {
	const char *name;
	uint64_t site; /* an address that has the line of the call */
	uint32_t start_line;
};

static bool read_call(const struct go_table *table, uint64_t data,
		      const struct go_function *function, int32_t number, struct inlined_call *call)
{
	bool is_old = table->format == GO_FORMAT_1_18;
	uint32_t words[5];
	size_t size = is_old ? sizeof(words) : sizeof(words) - sizeof(*words);
	const uint32_t *name_and_site = words + (is_old ? 3 : 1);

	if (!data ||
	    !image_read(table->image, data + function->inlined_calls + number * size, words, size))
		return false;
	*call = (struct inlined_call){ go_table_string(table->names, name_and_site[0]),
				       function->extent.address + name_and_site[1],
				       is_old ? 0 : words[3] };
	return call->name && name_and_site[1] < function->extent.size;
}

static int32_t call_number_at(const struct go_table *table, const struct go_function *function,
			      uint64_t address)
{
	return go_table_value_at(table, function, function->inlining_series, address);
}

/* The first inlined call of a function is one that the function makes itself. Zeroes would pass for
 * such calls, but only at the first instruction. */
static bool has_inlined_calls(const struct go_table *table, uint64_t data)
{
	size_t checked = 0;
	bool has_later_site = false;

	for (size_t i = 0; i < MAX_SEARCHED_FUNCTIONS && checked < CHECKED_FUNCTIONS; i++) {
		struct go_function function;
		struct inlined_call call;

		if (!go_table_function(table, i, &function) || !function.inlining_series)
			continue;
		if (!read_call(table, data, &function, 0, &call) ||
		    call_number_at(table, &function, call.site) != -1)
			return false;
		has_later_site |= call.site != function.extent.address;
		checked++;
	}
	return has_later_site;
}

/* Stripping takes the symbol of runtime.moduledata, but it begins with pointers to the table. */
static uint64_t find_data(const struct go_table *table, const struct relocated_data *memory)
{
	const uint64_t *words = memory->words.items;

	for (size_t start = 0; start + LAST_DATA_CANDIDATE < memory->words.count; start++) {
		if (words[start] != table->address || words[start + 1] != table->names_address)
			continue;
		for (size_t i = FIRST_DATA_CANDIDATE; i <= LAST_DATA_CANDIDATE; i++) {
			if (has_inlined_calls(table, words[start + i]))
				return words[start + i];
		}
		break;
	}
	return 0;
}

void go_functions_load(struct go_functions *functions, const struct symbol_table *dynamic_symbols)
{
	struct relocated_data memory = { 0 };

	go_table_open(&functions->table, dynamic_symbols->image);
	if (functions->table.count && relocated_data_load(&memory, dynamic_symbols))
		functions->data = find_data(&functions->table, &memory);
	relocated_data_clear(&memory);
}

static void place(const struct go_table *table, const struct go_function *function,
		  uint64_t address, struct native_name *name)
{
	int32_t file = go_table_value_at(table, function, function->file_series, address);
	int32_t line = go_table_value_at(table, function, function->line_series, address);
	struct cursor units = table->units;

	if (file < 0 || line < 0)
		return;
	cursor_take(&units, ((size_t)function->unit + (size_t)file) * sizeof(uint32_t));

	uint32_t file_place = (uint32_t)cursor_unsigned(&units, sizeof(uint32_t));
	name->file = units.failed ? NULL : go_table_string(table->files, file_place);
	name->line = name->file ? (uint32_t)line : 0;
}

size_t go_functions_lookup(const struct go_functions *functions, uint64_t address,
			   struct native_name names[MAX_INLINE_DEPTH])
{
	const struct go_table *table = &functions->table;
	struct go_function function;
	size_t count = 0;

	if (!go_table_function_at(table, address, &function))
		return 0;

	struct native_name physical = { .name = go_table_string(table->names, function.name),
					.start_line = function.start_line };
	if (!physical.name)
		return 0;
	for (int32_t number; (number = call_number_at(table, &function, address)) >= 0; count++) {
		struct inlined_call call;

		if (count == MAX_INLINE_DEPTH - 1 ||
		    !read_call(table, functions->data, &function, number, &call)) {
			names[0] = physical;
			return 1;
		}
		names[count] =
			(struct native_name){ .name = call.name, .start_line = call.start_line };
		place(table, &function, address, &names[count]);
		address = call.site;
	}
	place(table, &function, address, &physical);
	names[count] = physical;
	return count + 1;
}
