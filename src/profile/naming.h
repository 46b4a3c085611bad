#pragma once

/* This module names a stored profile's native addresses afterwards, from the files that have the
 * build ids of its mappings. A location that has lines already stays as it is. */

#include "native/symbols/debug_folders.h"
#include "profile/profile.h"

/* What became of one build whose frames lacked names or lines. */
struct wanted_build {
	char *path; /* of its first mapping */
	bool lacks_names;
	bool is_found;
	bool is_misfit; /* a mapping of it could not be laid over the files that were found */
};

/* A zeroed one, with `folders.search` filled in, serves any number of profiles. */
struct naming {
	struct debug_folders folders;
	struct table wanted; /* of struct wanted_build, by build id */
};

/* Replaces the profile. */
MUST_USE struct error *naming_apply(struct naming *naming, struct profile **profile);

void naming_clear(struct naming *naming);
