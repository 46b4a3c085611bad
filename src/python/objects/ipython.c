#include "python/objects/ipython.h"

#include "python/objects/modules.h"

/* The user's namespace can lose get_ipython(), which is among the builtins while a cell runs. */
static uint64_t find_shell(struct object_reader *reader)
{
	AUTO_ITEMS dict_items modules = { 0 };

	if (!modules_read_main(reader, &modules))
		return 0;
	return object_method_self(
		reader, modules_global(reader, &modules, "__main__", "get_ipython")
				?: modules_global(reader, &modules, "builtins", "get_ipython"));
}

uint32_t python_read_cell_number(struct object_reader *reader, const char *file)
{
	uint64_t compiler = dict_attribute(reader, find_shell(reader), "compile");
	uint64_t numbers = dict_attribute(reader, compiler, "_filename_map");
	struct object object;
	uint64_t number;

	return object_load_as(reader, dict_lookup(reader, numbers, file), OBJECT_INT, &object) &&
			       object_unsigned(reader, &object, &number) && number <= UINT32_MAX
		       ? (uint32_t)number
		       : 0;
}
