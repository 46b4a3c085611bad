#pragma once

/* A profile's locations, turned back into frames. They borrow the profile's strings.
 *
 * What pprof has no field for is told from the name: a Python frame's short name is the last part
 * of its qualified one, and LIBRARY+0xOFFSET is unnamed. No name is tested for plumbing, and a
 * kernel frame has its module as its file. */

#include "profile/model.h"

struct profile_frames {
	VECTOR(struct frame) all; /* location by location, each one outermost first */
	size_t *ends;             /* by location id: where its frames end in `all` */
	struct frame_module *modules;
	struct pool made_names;
	kind_set kinds;
};

MUST_USE struct error *profile_frames_init(struct profile_frames *frames,
					   const struct profile *profile);

/* Accepts a zeroed one. */
void profile_frames_clear(struct profile_frames *frames);

/* Whether a name has the form LIBRARY+0xOFFSET. */
bool name_ends_in_offset(const char *name);

/* Gives a location's place in `all`. It has at least one frame, even if it has no lines. */
static inline size_t profile_frames_at(const struct profile_frames *frames, uint32_t location,
				       size_t *count)
{
	*count = frames->ends[location] - frames->ends[location - 1];
	return frames->ends[location - 1];
}
