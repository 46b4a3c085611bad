#pragma once

/* The part of the table of processes that gives mappings their files. */

#include "process/process_table.h"

/* For a CHANGE_MAP. */
void mapped_code_apply(struct processes *processes, struct process *process,
		       const struct process_change *reported);

void mapped_code_inherit(struct processes *processes, struct process *child,
			 const struct process *parent);

/* The `on_opened` of struct openings. */
void mapped_code_on_opened(void *context, uint64_t serial, const struct mapped_file *stand_in,
			   struct backing backing, struct root *root);

/* Teardown runs no user code, so the files need not linger with the process. `in_use` may be NULL.
 */
void mapped_code_close_unused(struct processes *processes, const struct process *in_use,
			      size_t keep);
