#pragma once

/* Method tables are the records in which CPython and its extensions pair the name of a built-in
 * function with its address. Stripping leaves them, so this module names code from them. */

#include "base/pool.h"
#include "native/symbols/symbol_table.h"

/* A zeroed one is empty. */
struct method_tables {
	struct table functions; /* of names, by address */
	struct pool names;
};

/* Leaves `tables` empty for a file that is not Python's, and for one whose data cannot be searched
 * whole: the rest might give a function a second name. */
void method_tables_load(struct method_tables *tables, const struct symbol_table *dynamic_symbols);

void method_tables_clear(struct method_tables *tables);

/* The name of the function that starts at `address`, as in list.sort; or NULL. */
const char *method_tables_name(const struct method_tables *tables, uint64_t address);
