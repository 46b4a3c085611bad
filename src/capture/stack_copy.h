#pragma once

/* A stack copy holds the bytes of a thread's C stack that were captured, for the unwinder to
 * read. */

#include "base/cause.h"
#include "base/util.h"
#include "bpf/records.h"

/* One stretch of a thread's C stack, as it was at the moment of capture. */
struct stack_segment {
	uint64_t start;
	size_t size;
	const uint8_t *bytes;
	/* Bit N is set if the Nth page, counted from the one holding `start`, could not be read.
	 * NULL if all could. */
	const uint8_t *absent_pages;
};

struct stack_copy {
	struct stack_segment segments[EXTENT_COUNT];
	const struct go_thread *go; /* may be NULL */
};

/* The value for `absent_pages`: `bitmap`, or NULL if it is NULL or has no bit set. NULL lets the
 * unwinder read the segment without a check for each word. */
const uint8_t *stack_absent_pages(const uint8_t *bitmap, size_t size);

/* Reads 8 bytes. Gives CAUSE_NONE; CAUSE_STACK_UNREADABLE for an absent page; or
 * CAUSE_STACK_LIMIT for an address outside the copy. */
enum cause stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *value);
