#pragma once

/* Upkeep summarizes new files now and then, so that the chart is ready when somebody asks. */

#include "export/history/errands.h"

/* A zeroed one is ready. */
struct upkeep {
	uint64_t due_at;
};

/* Call it after each interval. It never waits. */
void upkeep_tend(struct upkeep *upkeep, struct errands *errands);
