#pragma once

/* The library call of an own frame is the one frame that stands for all that lies between it and
 * the next own frame. An import and a run of unnamed frames have no such frame, and get a name. */

#include "shape/libraries.h"
#include "shape/own_code.h"

#define MAX_FOLD_NAME (NAME_MAX + 32)

enum call_kind {
	CALL_NONE, /* the interpreter works for the line itself */
	CALL_FRAME,
	CALL_IMPORT,
	CALL_UNNAMED, /* one or more frames of one library */
};

struct library_call {
	enum call_kind kind;
	size_t first; /* the frames that it is, or that it folds */
	size_t end;
	char name[MAX_FOLD_NAME]; /* of a fold: "import pandas", "[polars, 9 frames]" */
};

/* The call among the frames from `first` on, up to the next own one. */
struct library_call library_call_from(const struct ranked_stack *stack, size_t first);

/* The import whose machinery begins at this frame, else CALL_NONE. It ends before the code of the
 * module that is imported, or before the next own frame. */
struct library_call import_at(const struct ranked_stack *stack, size_t first);

/* The run of unnamed frames that begins at this one and ends by `limit`, else CALL_NONE. */
struct library_call unnamed_run_at(const struct ranked_stack *stack, size_t first, size_t limit);

/* Why a thread is in the kernel, if this frame tells: a system call's name, or "page fault". It is
 * the same with any C library. */
const char *kernel_entry(const struct frame *frame);
