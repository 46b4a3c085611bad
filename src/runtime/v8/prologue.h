#pragma once

/* Baseline code has a built-in function build its frame. That takes its own return address off the
 * stack meanwhile, so the unwinder cannot follow it. Each architecture implements this header. */

#include "native/image.h"
#include "native/unwind/rule.h"

/* All are 0 if it was not found. */
struct v8_prologue {
	uint64_t start;
	uint64_t saves_fp; /* the addresses of these two instructions */
	uint64_t returns;
};

struct v8_prologue v8_find_prologue(const struct image *image);

/* The rule that leads from the prologue to the caller of the baseline code. False if the address is
 * not in it. */
bool v8_prologue_rule(const struct v8_prologue *prologue, uint64_t address,
		      struct unwind_rule *rule);
