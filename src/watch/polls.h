#pragma once

/* BPF times a thread's absence from each place where it polls, without knowing which of those is
 * an event loop's. This module picks the marks that stand for loops. */

#include "capture/stall_marks.h"
#include "watch/loops.h"

/* A mark that may be a stall's. */
struct stall_span {
	struct stall_key key;
	struct stall_mark mark;
	enum loop_kind loop;  /* LOOP_NONE for the GIL, and if only a stack can tell */
	uint32_t timed_loops; /* a bit for each kind of which the thread has a known mark */
	bool is_new;          /* it may have been left out of earlier lists */
};

/* A zeroed one is empty. */
struct polls {
	VECTOR(struct stall_span) spans;
	bool has_loop;      /* has been seen to poll */
	char stranger[320]; /* the first function that polled with epoll and is no known loop */

	stall_entries entries;
	struct table pollers; /* of enum loop_kind, by the ids of their code */
};

/* Replaces `spans` with the marks as they are now. False without memory. */
MUST_USE bool polls_read(struct polls *polls, const struct stall_marks *marks,
			 const struct processes *processes, uint64_t least_ns);

void polls_clear(struct polls *polls);
