#pragma once

/* Shaping: which of a stack's frames are shown, and under what names. docs/shaping.md has the
 * rules. */

#include "base/error.h"
#include "base/pool.h"
#include "shape/label_query.h"
#include "shape/own_code.h"
#include "stack/selection.h"

/* Once it is set up, many threads may use one at a time. */
struct shaping;

/* A new one only simplifies standard C++ names. */
MUST_USE struct error *shaping_new(struct shaping **out);

/* Accepts NULL. */
void shaping_free(struct shaping *shaping);

/* Sets the option that has this flag, without its dashes: "exclude-file", "limit", "rules" and so
 * on, and also "frames", which is "all" until it is set. `value` is copied, and is NULL for a
 * switch. An option with one value that is set here wins over any rules file. */
MUST_USE struct error *shaping_set(struct shaping *shaping, const char *name, const char *value);

/* Takes the limit from STACKTAP_LIMIT. Any other way to set it wins, before or after. */
MUST_USE struct error *shaping_read_environment(struct shaping *shaping);

/* Whether an option was set that changes stacks. */
bool shaping_is_requested(const struct shaping *shaping);

/* Shapes a stack, outermost frame first, in place. It never grows, and is never emptied. New names
 * are borrowed from `shaping` and from `names`, which grows by each distinct one. */
MUST_USE struct error *shaping_apply(const struct shaping *shaping, struct frame *frames,
				     size_t *count, struct pool *names);

/* The two halves of shaping_apply(), for frames that many stacks share. The first renames a frame
 * and says what the rules make of it. The second takes the verdicts of a stack's frames, and leaves
 * VERDICT_SHOWN only in those of the frames that stay, and 0 in the others. If none stays it gives
 * the marker that stands in for the stack, and otherwise NULL. */
MUST_USE struct error *shaping_judge(const struct shaping *shaping, struct frame *frame,
				     struct pool *names, verdict_t *verdict);
const struct frame *shaping_select(const struct shaping *shaping, verdict_t *verdicts,
				   size_t count);

/* Whether shaping makes new frames. Then the second half is this one, which takes the renamed
 * frames too, and leaves those that are shown. */
bool shaping_makes_frames(const struct shaping *shaping);
MUST_USE struct error *shaping_finish(const struct shaping *shaping, struct frame *frames,
				      verdict_t *verdicts, size_t *count, struct pool *names);

/* These last as long as the shaping. */
const struct own_code *shaping_own_code(const struct shaping *shaping);
const struct query *shaping_query(const struct shaping *shaping);

enum stack_style {
	STACK_STYLE_DEFAULT,
	STACK_STYLE_PYTHON,
	STACK_STYLE_NUMBERED,
};

/* The options that are for whoever prints a stack. A zeroed one is the default. */
struct stack_layout {
	enum stack_style style;
	bool reverse;
	const struct grouping *grouping; /* as query_grouping() gives it */
};

struct stack_layout shaping_layout(const struct shaping *shaping);
