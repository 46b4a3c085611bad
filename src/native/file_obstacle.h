#pragma once

/* An obstacle is a file at which a stack ends, because it cannot be read or has not been yet. */

#include "base/cause.h"
#include "native/module.h"

struct file_obstacle {
	enum cause cause;       /* CAUSE_NONE if there is none */
	uint64_t waiting_since; /* for CAUSE_FILE_STALLED, on the monotonic clock */
	const char *path;
	int error; /* for CAUSE_FILE_UNREADABLE */
};

/* `module` is what modules_for_mapping() gave for a mapping of the file. */
struct file_obstacle file_obstacle_find(const struct mapped_file *file,
					const struct module *module);

/* For the module in `missed_in`. */
struct file_obstacle file_obstacle_of_miss(const struct module *module);

/* What to do about a file that is unreadable for that reason. */
const char *file_obstacle_cure(int error);

/* Warns, once for each kind, that an obstacle has cut a stack short. */
void file_obstacle_report(struct modules *modules, const struct file_obstacle *obstacle);
