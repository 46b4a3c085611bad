#pragma once

/* The interface of a runtime: something that executes code of its own inside a process, as CPython
 * does. The collector and the merge know runtimes only through it. To add one, give it an id in
 * runtime/host.h, fill in a struct runtime, and list that in runtime/runtimes.c. */

#include "base/cause.h"
#include "base/frame.h"
#include "runtime/host.h"

/* One thread's managed frames in one sample. A zeroed one has none. */
struct managed_stack {
	const struct managed_frame *frames; /* innermost first */
	uint32_t count;
	enum cause cause;  /* why the frames end early */
	bool is_whole;     /* they were looked for, and all were found */
	bool knows_thread; /* the runtime has a record of the thread */
	bool may_be_collecting;
	bool may_have_host; /* another instance of the runtime may have frames further out */
	bool lacks_anchors; /* its anchors end the runs, but are not addresses in the C stack */

	/* Names a frame, whose strings last until more code is added. False if its code is unknown.
	 */
	bool (*describe)(const void *context, const struct managed_frame *raw, struct frame *frame);
	const void *context;
};

struct thread_naming {
	pid_t tid;
	uint64_t thread_pointer;
	char *name; /* stays NULL if the runtime has none for it; the caller frees it */
};

struct runtime {
	/* Modules. A build is what the runtime makes of a module that holds it; NULL for any other.
	 */
	void *(*recognize)(const struct module *module);
	void (*free_build)(void *build);
	enum code_role (*role_at)(void *build, uint64_t address);
	/* Whether an image is a library that runs managed code on C stacks of its own making. */
	bool (*switches_stacks)(const struct image *image);

	/* Names, which are all that a stored profile has. */
	bool (*is_own_file)(const char *base_name);
	bool (*is_evaluator)(const char *function);
	bool (*is_plumbing)(const char *function);   /* of a module that holds the runtime */
	bool (*is_operation)(const char *function);  /* likewise */
	bool (*is_trampoline)(const char *function); /* of generated code */

	/* Processes. on_started() makes the runtime's state, and on_removing() frees it. */
	void (*on_started)(struct runtime_host *host, struct process *process,
			   const struct process *parent);
	void (*on_mapped)(struct runtime_host *host, struct process *process,
			  const struct mapping *mapping);
	void (*on_removing)(struct runtime_host *host, struct process *process);
	/* Keeps the names and lines of a piece of code. */
	void (*add_code)(struct runtime_host *host, struct process *process,
			 const struct code_copy *code);
	/* Drops the code that no sample has shown since the call before. */
	void (*age_code)(struct runtime_host *host, struct process *process);
	/* A stack had an evaluator whose frames were not found. */
	void (*on_frames_missing)(struct runtime_host *host, struct process *process);

	/* Samples. find_frames() gives false if the process does not have this runtime. */
	bool (*find_frames)(const struct process *process, const struct sample *sample,
			    struct managed_stack *stack);
	/* The name of the task that a sample's thread was running, for the caller to free; or NULL.
	 * It sets `*is_unsure` if the same stack, read later, may turn out to have one. */
	char *(*name_task)(struct runtime_host *host, struct process *process,
			   const struct sample *sample, bool *is_unsure);
	void (*name_threads)(struct runtime_host *host, struct process *process,
			     struct thread_naming *threads, size_t count);
};
