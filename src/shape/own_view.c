#include "shape/own_view.h"

#include <stdio.h>

#include "base/marker.h"
#include "shape/library_call.h"

#define ELSEWHERE "[in "
#define IMPORT "import "
#define SHORTEST_FOLD 2

bool own_view_is_unnamed_run(const struct frame *frame)
{
	return frame->name[0] == '[' && ends_with(frame->name, " frames]") &&
	       strstr(frame->name, ", ");
}

/* The library that a fold stands for, or else the marker's name. */
static struct library_name library_of_marker(const struct frame *marker)
{
	const char *start = marker->name;
	const char *end = start + strlen(start);
	struct library_name library;

	if (own_view_is_unnamed_run(marker)) {
		end = strrchr(start++, ',');
	} else if (starts_with(start, ELSEWHERE) && ends_with(start, "]")) {
		start += strlen(ELSEWHERE);
		end--;
	} else if (starts_with(start, IMPORT)) {
		start += strlen(IMPORT);
		end = strchrnul(start, '.');
	}
	snprintf(library.text, sizeof(library.text), "%.*s", (int)MIN(end - start, NAME_MAX),
		 start);
	return library;
}

struct library_name own_view_library(const struct frame *frame)
{
	return frame->kind == FRAME_MARKER ? library_of_marker(frame) : library_of(frame);
}

static bool is_fold_marker(const struct frame *marker)
{
	return !equals(library_of_marker(marker).text, marker->name);
}

/* A pool thread starts in the library that hands out work, so its innermost code says more. */
static size_t find_pool_work(const struct ranked_stack *stack, size_t marker)
{
	for (size_t i = stack->frames.count; --i > marker;) {
		const struct frame *frame = ranked_frame_at(stack, i);

		if (frame->kind == FRAME_NATIVE && !is_c_library(frame))
			return i;
	}
	return marker;
}

struct library_name working_library(const struct ranked_stack *stack, size_t first)
{
	const struct ranked_frame *frames = stack->frames.items;
	size_t count = stack->frames.count;
	bool has_own = ranked_stack_has_own(stack);

	for (size_t i = count; i-- > first;) {
		if (frames[i].rank == RANK_PACKAGE || is_in_package(frames[i].frame))
			return library_of(frames[i].frame);
	}
	/* The outermost frames of a thread without own code only start it. */
	for (size_t i = count; !has_own && i--;) {
		if (frames[i].rank == RANK_STANDARD_LIBRARY)
			return library_of(frames[i].frame);
	}
	while (!has_own && first + 1 < count && frames[first].rank == RANK_MARKER &&
	       !is_fold_marker(frames[first].frame))
		first++;

	const struct library_call call = library_call_from(stack, first);
	if (call.kind && frame_is_marker(frames[call.first].frame, MARKER_POOL_THREAD))
		return own_view_library(frames[find_pool_work(stack, call.first)].frame);
	if (call.kind && (has_own || frames[call.first].rank != RANK_MARKER))
		return own_view_library(frames[call.first].frame);
	if (has_own)
		return (struct library_name){ "" };
	for (size_t i = first; i < count; i++) {
		if (is_in_interpreter(frames[i].frame))
			return library_of(frames[i].frame);
	}
	return own_view_library(frames[first].frame);
}

struct marking {
	struct ranked_stack stack;
	struct frame *frames;
	verdict_t *verdicts;
	struct pool *names;
};

static size_t position_of(const struct marking *marking, size_t index)
{
	return (size_t)(marking->stack.frames.items[index].frame - marking->frames);
}

static void show(const struct marking *marking, size_t index)
{
	marking->verdicts[position_of(marking, index)] |= VERDICT_SHOWN;
}

static bool show_fold(const struct marking *marking, size_t index, const char *name)
{
	size_t position = position_of(marking, index);
	const char *kept = pool_string(marking->names, name);

	marking->frames[position] = frame_named(FRAME_MARKER, kept ?: "");
	marking->verdicts[position] = VERDICT_SHOWN;
	return kept != NULL;
}

static bool is_fold(const struct library_call *call)
{
	return call->kind == CALL_IMPORT || call->end - call->first >= SHORTEST_FOLD;
}

static bool show_call(const struct marking *marking, const struct library_call *call)
{
	if (is_fold(call))
		return show_fold(marking, call->first, call->name);
	if (call->kind)
		show(marking, call->first);
	return true;
}

/* A marker stays if it may stand for own frames, or says what goes on. */
static bool marker_stays(const struct ranked_stack *stack, const struct frame *frame)
{
	unsigned int marker = marker_of(frame);

	return (marker_layers(marker) & LAYER_MANAGED) ||
	       (marker < CAUSE_COUNT && !stack->has_managed);
}

/* One frame says where a stack without own code is. */
static bool show_elsewhere(const struct marking *marking)
{
	const struct ranked_stack *stack = &marking->stack;
	char name[MAX_FOLD_NAME];
	size_t first = 0;

	while (first < stack->frames.count && stack->frames.items[first].rank == RANK_MARKER)
		first++;
	if (first == stack->frames.count) {
		show(marking, first - 1);
		return true;
	}

	const struct library_call call = library_call_from(stack, first);
	if (call.kind == CALL_UNNAMED && is_fold(&call) && !stack->has_managed)
		return show_call(marking, &call);
	snprintf(name, sizeof(name), ELSEWHERE "%s]", working_library(stack, 0).text);
	return show_fold(marking, first, name);
}

static bool mark(struct marking *marking, size_t count)
{
	struct ranked_stack *stack = &marking->stack;

	for (size_t i = 0; i < count; i++) {
		if ((marking->verdicts[i] & VERDICT_SHOWN) &&
		    !ranked_stack_push(stack, &marking->frames[i]))
			return false;
		marking->verdicts[i] &= ~VERDICT_SHOWN;
	}
	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct ranked_frame *ranked = &stack->frames.items[i];

		if (ranked->rank == RANK_MARKER && marker_stays(stack, ranked->frame))
			show(marking, i);
		if (!ranked_stack_is_own(stack, i))
			continue;
		show(marking, i);

		const struct library_call call = library_call_from(stack, i + 1);
		if (!show_call(marking, &call))
			return false;
	}
	return !stack->frames.count || ranked_stack_has_own(stack) || show_elsewhere(marking);
}

bool own_view_mark(const struct own_code *own, struct frame *frames, verdict_t *verdicts,
		   size_t count, struct pool *names)
{
	struct marking marking = { { .own = own }, frames, verdicts, names };
	bool is_whole = mark(&marking, count);

	ranked_stack_clear(&marking.stack);
	return is_whole;
}

bool own_view_apply(const struct own_code *own, struct frame *frames, size_t *count,
		    struct pool *names)
{
	AUTO_FREE verdict_t *verdicts = calloc(*count + 1, sizeof(*verdicts));

	if (!verdicts)
		return false;
	for (size_t i = 0; i < *count; i++)
		verdicts[i] = selection_judge(&frames[i]);
	selection_settle(FRAMES_OWN, verdicts, *count);
	if (!own_view_mark(own, frames, verdicts, *count, names))
		return false;
	*count = selection_keep_shown(frames, verdicts, *count);
	return true;
}

/* The interpreter's functions that lead into the machinery are a part of an import. */
static struct library_call fold_at(const struct ranked_stack *stack, size_t index, size_t innermost)
{
	size_t first = index;

	while (first < innermost && is_in_interpreter(stack->frames.items[first].frame))
		first++;

	const struct library_call import = import_at(stack, first);
	return import.kind && import.end < stack->frames.count
		       ? import
		       : unnamed_run_at(stack, index, innermost);
}

bool fold_stack(struct frame *frames, size_t *count, struct pool *names)
{
	struct ranked_stack stack = { 0 };
	bool is_whole = ranked_stack_fill(&stack, frames, *count);
	size_t innermost = *count;
	size_t kept = 0;

	while (innermost && frames[--innermost].kind == FRAME_KERNEL)
		continue;
	for (size_t i = 0; is_whole && i < *count; kept++) {
		const struct library_call call = fold_at(&stack, i, innermost);
		const char *name = is_fold(&call) ? pool_string(names, call.name) : "";

		is_whole = name != NULL;
		frames[kept] = name && *name ? frame_named(FRAME_MARKER, name) : frames[i];
		i = is_fold(&call) ? call.end : i + 1;
	}
	*count = kept;
	ranked_stack_clear(&stack);
	return is_whole;
}
