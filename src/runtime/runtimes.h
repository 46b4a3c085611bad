#pragma once

/* The list of all runtimes, and the calls that go to each of them. */

#include "runtime/module_traits.h"
#include "runtime/runtime.h"

extern const struct runtime *const runtimes[RUNTIME_COUNT];

#define for_each_runtime(runtime)                                                    \
	for (const struct runtime *const *runtime##_at = runtimes, *runtime;         \
	     runtime##_at < runtimes + RUNTIME_COUNT && ((runtime) = *runtime##_at); \
	     runtime##_at++)

/* The same for those that have an optional member. */
#define for_each_runtime_with(member, runtime) \
	for_each_runtime(runtime)              \
		if ((runtime)->member)

/* A module's traits, worked out on first need. NULL without memory. */
const struct module_traits *runtimes_examine_module(struct module *module);

/* Also reads what would otherwise be read later, for a module whose image is about to be sealed. */
void runtimes_prepare_module(struct module *module);

enum code_role runtimes_role_at(const struct module_traits *traits, uint64_t address);

/* Call it before the module closes. */
void runtimes_release_module(struct module *module);

/* The observer's side of `struct processes`. */
void runtimes_on_started(struct runtime_host *host, struct process *process,
			 const struct process *parent);
void runtimes_on_mapped(struct runtime_host *host, struct process *process,
			const struct mapping *mapping);
void runtimes_on_removing(struct runtime_host *host, struct process *process);

void runtimes_add_code(struct runtime_host *host, struct process *process,
		       const struct code_copy *code);

/* Drops, in every process, the code that no sample has shown since the call before. Samples that
 * are under way keep their names only if they are younger than that call. */
void runtimes_age_code(struct runtime_host *host);

/* A sample's frames, from the first runtime that its process has. */
struct managed_stack runtimes_find_frames(const struct process *process,
					  const struct sample *sample);

/* Asks the runtimes of a process that has `walkers` about the next frame. */
void runtimes_account_for(struct runtime_walk *walk, const struct unruled_frame *frame,
			  struct frame_account *account);
