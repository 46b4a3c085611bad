#pragma once

/* Keeps the number of values of the label `task` bounded. A name's family is that name with * for
 * each word that has a digit. A name that there is no room for gets its family as its label, or
 * failing that [other]. A name always gets the same label. */

#include "base/table.h"

#define MAX_TASK_NAMES 1000
#define MAX_TASK_FAMILIES 1000
#define MAX_NAMES_IN_FAMILY 100

/* A zeroed one is empty. */
struct task_labels {
	struct table names;
	struct table families; /* of how many of `names` each has */
};

/* Equal labels are the same pointer, which lasts until the clearing. NULL without memory. */
const char *task_labels_find(struct task_labels *labels, const char *name);

void task_labels_clear(struct task_labels *labels);
