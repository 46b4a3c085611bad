#pragma once

/* Compares the unwinder's walks with true callers, and keeps the score. */

#include "stepper.h"

extern struct step_score {
	size_t steps, whole, wrong;
} score;

/* Unwinds the snapshot. True if the walk is whole and right. */
bool score_walk(const uint64_t *pcs, size_t count);

struct demand {
	enum stepping stepping;
	size_t min_addresses;
	size_t whole_per_mille;
};

/* Single-steps a command. No walk may be wrong. Steps are counted by address too, so that a hot
 * loop cannot hide a failure in cold code. */
void assert_steps_unwind(char *const command[], const char *title, struct demand demand);
