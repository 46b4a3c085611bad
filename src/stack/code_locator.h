#pragma once

/* A code locator tells the unwinder what is at the addresses of one stack, by a process's mappings.
 * It finds nothing more once it has met a file or a mapping that cannot be relied on, so no frame
 * rests on a guess about that. */

#include "native/file_obstacle.h"
#include "native/unwind/unwind.h"

struct code_locator {
	struct modules *modules;
	struct processes *processes;
	const struct process *process;
	struct file_obstacle obstacle; /* its cause may also be CAUSE_MAPPINGS_LOST */

	/* Neighbouring frames are mostly in the same mapping. */
	const struct mapping *mapping;
	struct module *module;
	uint64_t bias;
};

struct code_locator code_locator_begin(struct modules *modules, struct processes *processes,
				       const struct process *process);

/* As `locate` of struct code_map. */
bool code_locator_locate(struct code_locator *locator, uint64_t pc, struct code_place *place);

bool code_locator_is_stopped(struct code_locator *locator);

/* Gives the cause for which the frames end, from the one that the unwinder gave. */
enum cause code_locator_end(struct code_locator *locator, enum cause cause, native_frames *frames);
