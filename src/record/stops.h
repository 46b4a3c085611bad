#pragma once

/* Counts the files in which unwinding stopped, for each cause that lies with a file. */

#include "stack/stacks.h"

/* A zeroed one is empty. */
struct stops {
	struct table counts; /* by a cause's byte, and a path */
};

void stops_count(struct stops *stops, const struct stacks *stacks, struct stack_result stack,
		 uint64_t samples);

struct stop {
	const char *path; /* a marker's name for generated code; NULL if there is no such file */
	uint64_t samples;
};

/* The file in which a cause stopped the most stacks. */
struct stop stops_commonest(const struct stops *stops, enum cause cause);

void stops_clear(struct stops *stops);
