#pragma once

/* A look-up finds the calls that a place in V8's code stands for. It reads the heap some time after
 * the sample, so it holds what it finds against what the walker saw then. It belongs in a job. */

#include "runtime/v8/build.h"
#include "runtime/v8/place.h"

/* Fills a zeroed answer. The names of the place's own function are left out if it `has_names`. */
void v8_look_up(const struct v8_build *build, const struct memory *memory,
		const struct v8_place *place, bool has_names, struct v8_answer *answer);

void v8_answer_clear(struct v8_answer *answer);
