#pragma once

/* The function search finds functions by name: as the symbol spells it, or demangled and without
 * parameters. The outer scopes and the template arguments of a demangled name may be left out. */

#include "base/vector.h"
#include "native/symbols/symbols.h"

struct function_entries {
	VECTOR(uint64_t) offsets; /* in the file, each once */
	bool has_indirect;        /* one was left out, since its code is chosen at run time */
};

/* Adds to `entries`. With `search`, the debug file of a stripped image is consulted too. */
void function_search(const struct image *image, const char *wanted,
		     const struct file_access *access, const struct debug_search *search,
		     struct function_entries *entries);

#define MAX_NEAR_NAMES 4

/* Names that resemble one that was not found, the nearest first. A zeroed list is empty. */
struct near_names {
	struct near_name {
		char text[128];
		size_t distance;
	} names[MAX_NEAR_NAMES];
	size_t count;
};

void function_search_near(const struct image *image, const char *wanted, struct near_names *near);
