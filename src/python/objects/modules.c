#include "python/objects/modules.h"

#define MAX_INTERPRETERS 256
#define MAX_MODULES 65536

/* Up to 3.12 the module table is within this many words of the start of an interpreter state. */
#define SEARCHED_WORDS 160

void modules_list_interpreters(struct object_reader *reader, object_addresses *interpreters)
{
	const struct py_interpreter *described = &reader->runtime->interpreter;
	uint64_t newest_first[MAX_INTERPRETERS];
	uint64_t next = reader_word(reader, described->interpreters);
	size_t count = 0;

	for (; next && count < ARRAY_SIZE(newest_first); count++) {
		newest_first[count] = next;
		next = reader_word(reader, next + described->layout.interpreter_next);
	}
	while (count && vector_push(interpreters, newest_first[count - 1]))
		count--;
}

static bool holds_module(struct object_reader *reader, const dict_items *items, const char *name)
{
	struct object module;

	return object_load(reader, dict_find(reader, items, name), &module) &&
	       object_is_builtin(&module, "module");
}

static bool read_if_modules(struct object_reader *reader, uint64_t member, dict_items *modules)
{
	const char *builtins = reader_is_from(reader, 0) ? "builtins" : "__builtin__";

	modules->count = 0;
	return dict_read(reader, reader_word(reader, member), MAX_MODULES, modules) &&
	       holds_module(reader, modules, "sys") && holds_module(reader, modules, builtins);
}

bool modules_read(struct object_reader *reader, uint64_t interpreter, dict_items *modules)
{
	if (reader->layout.interpreter_modules)
		return read_if_modules(reader, interpreter + reader->layout.interpreter_modules,
				       modules);

	/* Its place is private and differs in nearly every version, but its contents give it away.
	 */
	for (size_t i = 0; i < SEARCHED_WORDS; i++)
		if (read_if_modules(reader, interpreter + i * sizeof(uint64_t), modules))
			return true;
	return false;
}

bool modules_read_main(struct object_reader *reader, dict_items *modules)
{
	AUTO_ADDRESSES object_addresses interpreters = { 0 };

	modules_list_interpreters(reader, &interpreters);
	return interpreters.count && modules_read(reader, interpreters.items[0], modules);
}

uint64_t modules_global(struct object_reader *reader, const dict_items *modules, const char *module,
			const char *name)
{
	return dict_attribute(reader, dict_find(reader, modules, module), name);
}
