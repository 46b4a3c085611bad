#pragma once

/* Spelling the label of an HTTP request from the parts that were read. */

#include "base/table.h"
#include "python/labels/frameworks.h"

#define MAX_REQUEST_NAME_BYTES 1024

struct request_name {
	/* These begin with the method. */
	char by_template[MAX_REQUEST_NAME_BYTES]; /* empty if the request has none, or none yet */
	char by_path[MAX_REQUEST_NAME_BYTES];     /* with {id} for each id */
	char shape[MAX_REQUEST_NAME_BYTES]; /* the same, but it tells numbers from other ids */
};

/* `parts` are by enum request_part, and NULL where they were not read. `parameters` has the
 * beginnings of paths after which a template was seen to have one. What follows them is an id
 * however it looks. */
void request_name_spell(const char *const parts[PY_MAX_PARTS], struct table *parameters,
			struct request_name *name);
