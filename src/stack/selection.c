#include "stack/selection.h"

#include "base/marker.h"
#include "stack/plumbing.h"

enum {
	IS_INLINED = 1 << 4,
	IS_KERNEL = 1 << 5,
	IS_UNNAMED = 1 << 6,
	IS_UNNAMED_IN_RUNTIME = 1 << 7,
	MAY_START_THREAD = 1 << 8,
	IS_MANAGED = 1 << 9,
	IS_BUILT_IN = 1 << 10,
	IS_PYTHON = 1 << 11,
	OPENS_POOL_STACK = 1 << 12,
};

const char *const frame_selection_names[] = { [FRAMES_MIXED] = "mixed",
					      [FRAMES_ALL] = "all",
					      [FRAMES_PYTHON] = "python",
					      [FRAMES_NATIVE] = "native",
					      [FRAMES_MANAGED] = "managed",
					      [FRAMES_OWN] = "own",
					      NULL };

layer_set selection_layers(enum frame_selection selection)
{
	if (selection == FRAMES_PYTHON || selection == FRAMES_MANAGED)
		return LAYER_MANAGED;
	return selection == FRAMES_NATIVE ? LAYER_NATIVE : LAYER_BOTH;
}

const struct frame *selection_stand_in(enum frame_selection selection)
{
	if (selection == FRAMES_MANAGED)
		return marker_frame(MARKER_NO_MANAGED);
	return marker_frame(selection == FRAMES_PYTHON ? MARKER_NO_PYTHON : MARKER_HIDDEN);
}

static verdict_t judge_native(const struct frame *frame)
{
	uint8_t roles = frame->module ? frame->module->roles : 0;
	verdict_t verdict = LAYER_NATIVE | (frame->is_inlined ? IS_INLINED : 0);

	if (frame->is_in_evaluator || frame->has_plumbing_name)
		verdict |= VERDICT_PLUMBING;
	if (!frame->is_unnamed)
		return verdict | (plumbing_starts_threads(frame->name) ? MAY_START_THREAD : 0) |
		       (plumbing_is_built_in(frame) ? IS_BUILT_IN : 0);
	return verdict | IS_UNNAMED | (roles & MODULE_RUNTIME ? IS_UNNAMED_IN_RUNTIME : 0) |
	       (roles & MODULE_C_LIBRARY ? MAY_START_THREAD : 0);
}

verdict_t selection_judge(const struct frame *frame)
{
	if (frame_is_managed(frame))
		return LAYER_MANAGED | IS_MANAGED | (frame->kind == FRAME_PYTHON ? IS_PYTHON : 0);
	if (frame->kind == FRAME_MARKER)
		return marker_layers(marker_of(frame)) |
		       (frame_opens_pool_stack(frame) ? OPENS_POOL_STACK : 0);
	return frame->kind == FRAME_KERNEL ? LAYER_NATIVE | IS_KERNEL : judge_native(frame);
}

/* What is inlined into plumbing is a part of it. Gives whether the stack has any plumbing. */
static bool mark_inlined(verdict_t *verdicts, size_t count)
{
	verdict_t host = 0;
	verdict_t any = 0;

	for (size_t i = 0; i < count; i++) {
		host = verdicts[i] & IS_INLINED ? host : verdicts[i];
		verdicts[i] |= host & VERDICT_PLUMBING;
		any |= verdicts[i];
	}
	return any & VERDICT_PLUMBING;
}

/* Without names, a runtime's functions on the way to a managed frame cannot be told from plumbing,
 * and nearly all are. Beyond the last managed frame they are doing its work, and of several in a
 * row the innermost stands for all, as does a built-in function that they call. A stack without
 * plumbing has been filtered before, and the neighbours in it may not have called each other. */
static void mark_unnamed(verdict_t *verdicts, size_t count, bool has_plumbing)
{
	bool leads_to_managed = false;
	bool calls_work = false;

	for (size_t i = count; i--;) {
		verdict_t verdict = verdicts[i];
		bool is_unnamed = verdict & IS_UNNAMED_IN_RUNTIME;

		if (is_unnamed && (leads_to_managed || calls_work))
			verdicts[i] |= VERDICT_PLUMBING;
		calls_work = has_plumbing && ((is_unnamed && !(verdict & VERDICT_PLUMBING)) ||
					      (verdict & IS_BUILT_IN));
		leads_to_managed |= (verdict & IS_MANAGED) != 0;
	}
}

/* The frame after this one and those that are inlined into it. */
static size_t next_call(const verdict_t *verdicts, size_t count, size_t index)
{
	while (++index < count && (verdicts[index] & IS_INLINED))
		continue;
	return index;
}

/* A thread that is still starting keeps the user frame in which it is. */
static void mark_start_up(verdict_t *verdicts, size_t count)
{
	for (size_t i = 0, next; (next = next_call(verdicts, count, i)) < count;) {
		bool is_stripped_entry_point =
			!i && (verdicts[i] & IS_UNNAMED) && (verdicts[next] & MAY_START_THREAD);

		if ((verdicts[next] & IS_KERNEL) ||
		    !((verdicts[i] & MAY_START_THREAD) || is_stripped_entry_point))
			return;
		while (i < next)
			verdicts[i++] |= VERDICT_PLUMBING;
	}
}

/* What `--frames python` hides of the managed layer: the frames of other runtimes, and in a stack
 * that has only those, their markers too. */
static void hide_other_runtimes(verdict_t *verdicts, size_t count)
{
	verdict_t any = 0;

	for (size_t i = 0; i < count; i++)
		any |= verdicts[i];
	for (size_t i = 0; (any & IS_MANAGED) && i < count; i++) {
		if (!(any & IS_PYTHON) || (verdicts[i] & (IS_MANAGED | IS_PYTHON)) == IS_MANAGED)
			verdicts[i] &= ~(verdict_t)LAYER_MANAGED;
	}
}

bool selection_settle(enum frame_selection selection, verdict_t *verdicts, size_t count)
{
	layer_set layers = selection_layers(selection);
	verdict_t hidden = selection_hides_plumbing(selection) ? VERDICT_PLUMBING : 0;
	bool shows_any = false;

	mark_unnamed(verdicts, count, mark_inlined(verdicts, count));
	mark_start_up(verdicts, count);
	for (size_t i = 0; i < count; i++) {
		if (verdicts[i] & OPENS_POOL_STACK)
			mark_start_up(verdicts + i + 1, count - i - 1);
	}
	if (selection == FRAMES_PYTHON)
		hide_other_runtimes(verdicts, count);
	for (size_t i = 0; i < count; i++) {
		if ((verdicts[i] & layers) && !(verdicts[i] & hidden)) {
			verdicts[i] |= VERDICT_SHOWN;
			shows_any = true;
		}
	}
	if (shows_any || !hidden || !count)
		return shows_any;

	/* All of it is plumbing, as while an interpreter starts, so the innermost call stays. */
	while (count > 1 && (verdicts[count - 1] & IS_INLINED))
		count--;
	verdicts[count - 1] |= VERDICT_SHOWN;
	return true;
}

size_t selection_keep_shown(struct frame *frames, const verdict_t *verdicts, size_t count)
{
	bool has_host = false;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		/* An inlined call must not seem to be part of an unrelated frame before it. */
		has_host &= frames[i].is_inlined;
		if (!(verdicts[i] & VERDICT_SHOWN))
			continue;
		frames[kept] = frames[i];
		frames[kept++].is_inlined = has_host;
		has_host = true;
	}
	return kept;
}

bool selection_apply(enum frame_selection selection, frame_list *frames)
{
	AUTO_FREE verdict_t *verdicts = calloc(frames->count + 1, sizeof(*verdicts));

	if (!verdicts)
		return false;
	for (size_t i = 0; i < frames->count; i++)
		verdicts[i] = selection_judge(&frames->items[i]);
	selection_settle(selection, verdicts, frames->count);
	frames->count = selection_keep_shown(frames->items, verdicts, frames->count);
	return frames->count || vector_push(frames, *selection_stand_in(selection));
}
