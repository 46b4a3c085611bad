#pragma once

/* The step from sample to stack: it unwinds and merges, and stores each distinct stack once. */

#include "native/file_obstacle.h"
#include "native/jit/registered_code.h"
#include "native/live_code.h"
#include "stack/merge.h"
#include "stack/selection.h"

typedef uint32_t stack_id;

struct stacks {
	struct sites sites;
	struct processes *processes;
	struct runtime_host *host;
	struct live_code live_code;
	struct registered_code registered_code;
	bool uses_frame_pointers;

	struct pool distinct; /* arrays of site ids, innermost first */
	struct merger merger;
	native_frames natives;
	/* Of the latest walk. */
	enum cause native_cause;
	runtime_calls calls;
	struct file_obstacle obstacle;
};

struct stack_result {
	stack_id id;
	cause_set causes;
};

/* Replaces the contents of `frames` with a sample's native frames, and stores nothing. Gives the
 * cause for which they end early. */
enum cause stacks_unwind(struct stacks *stacks, const struct process *process,
			 const struct sample *sample, native_frames *frames);

/* If a sample's stack would end in a file that a job is yet to read, the monotonic time at which
 * that job began; otherwise 0. Asking has the job started. */
uint64_t stacks_waiting_since(struct stacks *stacks, const struct process *process,
			      const struct sample *sample);

/* Only the layers that `selection` shows are worked out. False without memory. */
MUST_USE bool stacks_add_sample(struct stacks *stacks, const struct process *process,
				const struct sample *sample, enum frame_selection selection,
				struct stack_result *result);

/* A stack that is only the marker of a cause, or for CAUSE_NONE `[unknown]`. */
MUST_USE bool stacks_add_marker(struct stacks *stacks, enum cause cause,
				struct stack_result *result);

/* A stack of managed frames and markers that have their names, outermost first. */
MUST_USE bool stacks_add_frames(struct stacks *stacks, const frame_list *frames,
				struct stack_result *result);
/* A stack of sites that are stored already, innermost first. */
MUST_USE bool stacks_add_sites(struct stacks *stacks, const site_id *sites, size_t count,
			       cause_set causes, struct stack_result *result);

/* The sites of a stack, innermost first. */
static inline const site_id *stacks_sites(const struct stacks *stacks, stack_id id, size_t *count)
{
	*count = pool_size(&stacks->distinct, id) / sizeof(site_id);
	return pool_bytes(&stacks->distinct, id);
}

/* Replaces the contents of `frames` with those that `selection` shows, outermost first. Their
 * strings last until the next reset. */
MUST_USE bool stacks_expand(struct stacks *stacks, stack_id id, enum frame_selection selection,
			    frame_list *frames);

/* What the stacks and their sites take. It only grows, until a reset. */
size_t stacks_bytes(const struct stacks *stacks);

/* Forgets every stack. */
void stacks_reset(struct stacks *stacks);

void stacks_clear(struct stacks *stacks);
