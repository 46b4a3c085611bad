#pragma once

/* The interface of a runtime: something that executes code of its own inside a process, as CPython
 * does. The collector and the merge know runtimes only through it. To add one, give it an id in
 * runtime/host.h, fill in a struct runtime, and list that in runtime/runtimes.c.
 *
 * A runtime that keeps its frames apart from the C stack, as CPython, Ruby and PHP do, has
 * find_frames(). One whose frames are on the C stack, as those of HotSpot and V8 are, has
 * account_for(). */

#include "base/cause.h"
#include "base/frame.h"
#include "native/unwind/unruled_frame.h"
#include "runtime/host.h"

/* Names a frame, whose strings last until more code is added. False if its code is unknown. Equal
 * code ids and positions must mean equal frames, in all processes and at all times. */
typedef bool frame_describer(const void *context, const struct managed_frame *raw,
			     struct frame *frame);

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

	frame_describer *describe;
	const void *context;
};

/* A call that a frame of the C stack executes. `context` lasts until the next walk begins. */
struct runtime_call {
	struct managed_frame frame; /* with a code id of 0 it is shown as [unknown] */
	frame_describer *describe;
	const void *context;
	bool is_stub; /* it is the runtime's own generated code, and so of the native layer */
};

/* Innermost first. */
typedef VECTOR(struct runtime_call) runtime_calls;

/* The walk of one sample's C stack, as a runtime takes part in it. */
struct runtime_walk {
	struct runtime_host *host;
	struct process *process;
	const struct sample *sample;
	runtime_calls *calls;
	uint32_t depth; /* of the frame in question; 0 for the innermost */
};

/* What `doctor` says of a runtime in a process. */
struct runtime_finding {
	const char *subject;
	char text[512];
	const char *cure; /* NULL if all is well */
};

struct thread_naming {
	pid_t tid;
	uint64_t thread_pointer;
	char *name; /* stays NULL if the runtime has none for it; the caller frees it */
};

/* Every member but recognize(), free_build(), on_mapped() and on_removing() may be NULL. */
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
	/* Is asked about every frame of a process that has it in `walkers`, from the innermost.
	 * False if the frame is not its own. Otherwise it may give a rule or a cause, and add the
	 * calls that are shown in the frame's place. */
	bool (*account_for)(struct runtime_walk *walk, const struct unruled_frame *frame,
			    struct frame_account *account);
	/* The name of the task that a sample's thread was running, for the caller to free; or NULL.
	 * It sets `*is_unsure` if the same stack, read later, may turn out to have one. */
	char *(*name_task)(struct runtime_host *host, struct process *process,
			   const struct sample *sample, bool *is_unsure);
	void (*name_threads)(struct runtime_host *host, struct process *process,
			     struct thread_naming *threads, size_t count);

	/* False if the process does not have this runtime. */
	bool (*examine)(struct runtime_host *host, struct process *process,
			struct runtime_finding *finding);
};

/* For a describer: the frame of a stub. It is plumbing if is_trampoline() says so of its name. */
static inline struct frame runtime_stub_frame(const char *name, bool is_plumbing)
{
	static const struct frame_module generated = { .path = GENERATED_PATH, .build_id = "" };
	struct frame frame = frame_named(FRAME_NATIVE, name);

	frame.module = &generated;
	frame.has_plumbing_name = is_plumbing;
	return frame;
}
