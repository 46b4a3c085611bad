#pragma once

/* Debug folders give the files of a build, by its id alone, for when neither its process nor its
 * own files are at hand. The files may have any name, at any depth. */

#include "base/table.h"
#include "native/symbols/symbols.h"

struct found_build {
	struct image *described; /* the file that tells most about its code */
	struct symbols *symbols; /* of that */
	struct image *runnable;  /* one that has the code itself; may be NULL, or `described` */
};

/* A zeroed one, with `search` filled in, has read nothing. It must then stay where it is. */
struct debug_folders {
	struct debug_search search;

	struct table builds; /* by id */
	bool is_listed;
	bool is_cut; /* the folders hold more files than were looked at */
};

/* NULL if there is no such file. The result lasts until the folders are cleared. */
const struct found_build *debug_folders_find(struct debug_folders *folders, const char *build_id);

void debug_folders_clear(struct debug_folders *folders);
