#pragma once

/* The view behind `--frames own`: a stack's own frames, each with its library call. Its folds are
 * markers, which keep enough in their names for the view of a view to be the same. */

#include "shape/libraries.h"
#include "shape/own_code.h"
#include "stack/selection.h"

/* Turns a stack into the view, in place. It never grows, and is never emptied. New names are
 * borrowed from `names`. `own` may be NULL. False without memory. */
MUST_USE bool own_view_apply(const struct own_code *own, struct frame *frames, size_t *count,
			     struct pool *names);

/* The middle step of that, after selection_settle(): takes VERDICT_SHOWN from the frames that the
 * view leaves out. A fold replaces one of its frames, whose verdict is then VERDICT_SHOWN alone. */
MUST_USE bool own_view_mark(const struct own_code *own, struct frame *frames, verdict_t *verdicts,
			    size_t count, struct pool *names);

/* Folds a stack's imports and runs of unnamed frames, and leaves all else, like the innermost call.
 */
MUST_USE bool fold_stack(struct frame *frames, size_t *count, struct pool *names);

/* Whether a frame is a fold like [polars, 9 frames]. */
bool own_view_is_unnamed_run(const struct frame *frame);

/* As library_of(), for markers too: the library that a fold stands for, or else their name. */
struct library_name own_view_library(const struct frame *frame);

/* Whose code runs in the frames from `first` on, none of which is own: the innermost package, else
 * the library that was called. Empty if it is still the caller's own work. */
struct library_name working_library(const struct ranked_stack *stack, size_t first);
