#pragma once

/* Reads the stacks of threads that are off the CPU, without stopping them. */

#include "collect/collector.h"
#include "collect/thread_copy.h"

/* A thread that was found off the CPU. If it ran before it could be read, or its memory blocked,
 * the stack is a marker that says so. */
struct thread_reading {
	const struct thread_status *status;
	const struct thread_detail *detail;
	struct observation observation;
	bool has_moved;
	bool may_gain_labels; /* even while it stays where it is */
};

struct thread_visitor {
	/* Gets every thread, and says whether to read it. That is possible only with a detail. */
	bool (*wants)(void *context, const struct scanned_thread *thread);
	/* A few of the wanted may not come, if there is much to read: ask again next round. */
	void (*on_reading)(void *context, const struct thread_reading *reading);
	void *context;
};

/* The collector must have been opened with `scans_threads`. A zeroed reader, with the first two
 * members filled in, is ready. */
struct thread_reader {
	struct collector *collector;
	enum frame_selection selection;

	struct thread_scan before; /* the last round's threads */
	uint64_t scanned_at;

	struct thread_scan after;
	struct copying_tools *tools;
	VECTOR(struct copying_job *) jobs;
};

/* It also drains the collector. */
MUST_USE struct error *thread_reader_round(struct thread_reader *reader,
					   const struct thread_visitor *visitor);

void thread_reader_clear(struct thread_reader *reader);
