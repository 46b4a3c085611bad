#pragma once

/* Finding which Debian package has the debug file of a library or program, by dpkg's lists of files
 * under a target's root. The lists are not trusted. */

#include "base/table.h"
#include "process/identity.h"

/* A zeroed set is empty. */
struct debug_packages {
	struct table by_path; /* of names */
};

/* Ask for all paths first, since the lists are read only once. If that stalls, none is found. */
void debug_packages_want(struct debug_packages *packages, const char *path);
void debug_packages_search(struct debug_packages *packages, int root_fd,
			   const struct identity *user);

/* NULL if no package has the file. */
const char *debug_packages_find(const struct debug_packages *packages, const char *path);

void debug_packages_clear(struct debug_packages *packages);
