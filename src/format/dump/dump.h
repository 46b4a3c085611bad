#pragma once

/* The two formats that show a snapshot thread by thread. */

#include "format/traceback.h"
#include "profile/snapshot.h"

struct dump_options {
	struct stack_layout layout;
	const struct own_code *own; /* may be NULL */
	bool color;
	bool lists_all; /* identical stacks are not grouped */
	/* As in struct traceback_options, for a frame of this process. May be NULL. */
	const char *(*source_line)(void *context, const struct process_snapshot *process,
				   const struct frame *frame);
	void *context;
};

MUST_USE struct error *dump_write_text(const struct snapshot *snapshot,
				       const struct dump_options *options, FILE *stream);

MUST_USE struct error *dump_write_json(const struct snapshot *snapshot, FILE *stream);
