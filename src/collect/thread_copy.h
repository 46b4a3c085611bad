#pragma once

/* The worker's side of reading threads that are off the CPU: it does for them what BPF does for a
 * running one. Whether a copy is true is known only once a later scan shows that its thread has not
 * run. */

#include "base/table.h"
#include "capture/programs.h"
#include "capture/thread_scan.h"
#include "collect/observation.h"
#include "process/page_cache.h"
#include "process/worker.h"
#include "python/frames/walker.h"
#include "python/labels/reader.h"

struct thread_copy {
	const struct scanned_thread *scanned; /* not for the worker to follow */
	struct thread_detail detail;          /* the worker completes its record */
	bool is_copied;
	struct gil_facts gil;
	struct managed_frame *python_frames;
	struct py_task task;
	struct py_value *values;
	bool may_gain_labels;
	struct v8_frame *v8_frames;
	uint8_t *stack_bytes;
	struct stack_copy stack;
};

/* What is worth keeping from one job to the next. */
struct copying_tools {
	struct python_walker *walker;
	struct python_label_reader *labels; /* NULL if none are read */
	struct page_cache cache;
};

/* Threads of one process. */
struct copying_job {
	struct job job;
	struct copying_tools *tools; /* the job's own while it has them */
	struct memory memory;
	bool has_python;
	struct python_runtime runtime;
	struct v8_layout v8;
	uint64_t max_stack_bytes;
	uint64_t foreign_stack_bytes;
	__u64 counters[RUNTIME_COUNTERS];
	size_t budget; /* threads are left uncopied once this many bytes are used up */
	VECTOR(struct thread_copy) threads;

	struct table codes; /* code records, by id */
};

/* Both give NULL without memory. */
struct copying_tools *copying_tools_new(const struct capture_options *capture);
struct copying_job *copying_job_new(void);

/* Both accept NULL. */
void copying_tools_free(struct copying_tools *tools);
void copying_job_free(struct copying_job *job);
