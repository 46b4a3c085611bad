#pragma once

/* The filter behind --frames. Live stacks and stored ones both go through it, so every command
 * shows the same frames. */

#include "base/frame.h"

enum frame_selection {
	FRAMES_MIXED,
	FRAMES_ALL,
	FRAMES_PYTHON,
	FRAMES_NATIVE,
	FRAMES_MANAGED,
	FRAMES_OWN, /* here the same as mixed; shape/own_view.h does the rest */
};

/* As --frames spells them. It ends with NULL. */
extern const char *const frame_selection_names[];

static inline bool selection_hides_plumbing(enum frame_selection selection)
{
	return selection == FRAMES_MIXED || selection == FRAMES_OWN;
}

/* The layers that a selection shows. Work on any other can be saved. */
layer_set selection_layers(enum frame_selection selection);

/* Removes what the selection hides from a stack, which is outermost first. A stack that loses every
 * frame gets selection_stand_in(). False without memory. */
MUST_USE bool selection_apply(enum frame_selection selection, frame_list *frames);

const struct frame *selection_stand_in(enum frame_selection selection);

/* The three steps of selection_apply(), for callers that judge a frame once for many stacks, or
 * that hide further frames. A verdict holds what has been found out about one frame. */
typedef uint32_t verdict_t;
enum {
	VERDICT_SHOWN = 1 << 2, /* below these two is the frame's layer_set */
	VERDICT_PLUMBING = 1 << 3,
	VERDICT_FIRST_FREE = 1 << 13, /* this bit and those above it are the caller's */
};

verdict_t selection_judge(const struct frame *frame);

/* Sets VERDICT_SHOWN and VERDICT_PLUMBING in the verdicts of one stack. False if none is shown. */
bool selection_settle(enum frame_selection selection, verdict_t *verdicts, size_t count);

/* Moves the frames that are shown to the front, and gives their number. */
size_t selection_keep_shown(struct frame *frames, const verdict_t *verdicts, size_t count);
