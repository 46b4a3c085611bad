#pragma once

#include "profile/profile.h"
#include "record/wall_clock.h"

/* What a GIL profile has to say beyond its stacks. A zeroed one is empty. */
struct gil_notes {
	struct table waits; /* nanoseconds, by thread */
	uint64_t free_threaded_samples;
	uint64_t free_threaded_holds;
};

/* Fails if the collector's processes run Python, and none of them has a GIL. */
MUST_USE struct error *gil_check_targets(struct collector *collector);

void gil_notes_add_sample(struct gil_notes *notes, const struct observation *observation);
void gil_notes_add(struct gil_notes *notes, const struct charge *charge);

/* Explains a profile that has little or nothing in it. */
void gil_notes_warn(const struct gil_notes *notes, bool has_holders, const struct logger *logger);

/* Adds the longest hold and the threads that waited, as comments. */
MUST_USE struct error *gil_notes_write(const struct gil_notes *notes,
				       const struct gil_hold *longest, struct collector *collector,
				       struct profile *profile);

void gil_notes_clear(struct gil_notes *notes);
