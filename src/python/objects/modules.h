#pragma once

/* Finding a target's interpreters, the modules that they have imported, and the globals of
 * those. */

#include "python/objects/dict.h"

/* Appends the addresses of the process's interpreter states, the main one first. */
void modules_list_interpreters(struct object_reader *reader, object_addresses *interpreters);

/* Fills an empty list with the items of an interpreter's sys.modules. */
bool modules_read(struct object_reader *reader, uint64_t interpreter, dict_items *modules);

/* The same for the main interpreter. */
bool modules_read_main(struct object_reader *reader, dict_items *modules);

/* A global of one of those modules, or 0. */
uint64_t modules_global(struct object_reader *reader, const dict_items *modules, const char *module,
			const char *name);
