#pragma once

/* This module names Go functions, with their lines and inlined calls, as Go's own tracebacks do. It
 * needs only the table that Go's runtime keeps in every program. */

#include "native/go_table.h"
#include "native/symbols/symbol_table.h"
#include "native/symbols/symbols.h"

/* A zeroed one has no functions. */
struct go_functions {
	struct go_table table;
	uint64_t data; /* the address that the places of inlined calls count from; 0 if unknown */
};

void go_functions_load(struct go_functions *functions, const struct symbol_table *dynamic_symbols);

/* Like symbols_lookup(). Where the inlined calls cannot be read, it gives the function without a
 * line. The strings last as long as the image. */
size_t go_functions_lookup(const struct go_functions *functions, uint64_t address,
			   struct native_name names[MAX_INLINE_DEPTH]);
