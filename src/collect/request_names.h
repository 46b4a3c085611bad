#pragma once

/* Spelling the label of an HTTP request from the parts that were read. */

#include "base/table.h"
#include "python/labels/frameworks.h"

#define MAX_REQUEST_NAME_BYTES 1024

/* Spells the method, and then the template or else the path with its ids masked. `parts` are by
 * enum request_part, and NULL where they were not read. `parameters` has the beginnings of paths
 * after which a template of that `space` was seen to have one. What follows them is masked however
 * it looks. */
void request_name_spell(const char *const parts[PY_MAX_PARTS], struct table *parameters,
			uint64_t space, char name[MAX_REQUEST_NAME_BYTES]);
