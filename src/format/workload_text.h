#pragma once

/* A workload in words, for dumps and events. */

#include <stdio.h>

#include "process/workload.h"

/* Prints `before` and then as in "in container app, pod shop/web-0", or nothing if there is nothing
 * to say. What has no name is shown by its id. `workload` may be NULL. */
void workload_print(FILE *stream, const char *before, const struct workload *workload);
