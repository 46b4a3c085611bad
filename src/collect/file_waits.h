#pragma once

/* Waiting in place for files that jobs are opening and reading, where there is nothing else to get
 * on with. Each wait ends when the files stall. */

#include "collect/held_samples.h"

/* For what one sample's stack needs. */
void file_waits_for_sample(struct stacks *stacks, struct worker *worker,
			   const struct process *process, const struct sample *sample);

/* Until all held samples have been delivered. */
void file_waits_for_held(struct held_samples *held, struct worker *worker);

/* For every file that is being opened or loaded. */
void file_waits_for_all(const struct processes *processes, const struct modules *modules);

typedef void mapping_announcer(void *context, struct process *process,
			       const struct mapping *mapping);

/* Announces again the mappings that have been waiting for this file to load. */
void file_waits_announce(struct processes *processes, const struct mapped_file *file,
			 mapping_announcer *announce, void *context);
