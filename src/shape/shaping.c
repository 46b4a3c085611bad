#include "shape/shaping.h"

#include "base/marker.h"
#include "shape/own_view.h"
#include "shape/rules.h"
#include "stack/plumbing.h"

enum {
	IS_EXCLUDED = VERDICT_FIRST_FREE << 0,
	IS_IN_EXCLUDED_FILE = VERDICT_FIRST_FREE << 1,
	IS_BOUNDARY = VERDICT_FIRST_FREE << 2,
	RUNS_PYTHON = VERDICT_FIRST_FREE << 3,
	IS_NATIVE = VERDICT_FIRST_FREE << 4,
};

static bool contains_any(const char *text, const struct pool *parts)
{
	for (uint32_t i = 0; i < pool_count(parts); i++) {
		if (strstr(text, pool_bytes(parts, i)))
			return true;
	}
	return false;
}

static bool is_named_by_any(const struct frame *frame, const struct pool *prefixes)
{
	for (uint32_t i = 0; i < pool_count(prefixes); i++) {
		const char *prefix = pool_bytes(prefixes, i);

		if (starts_with(frame->name, prefix) || starts_with(frame->short_name, prefix) ||
		    starts_with(frame->system_name, prefix))
			return true;
	}
	return false;
}

static bool is_in_module(const struct frame *frame, const struct pool *modules)
{
	if (frame->module && contains_any(frame->module->path, modules))
		return true;
	/* A stored kernel frame has its module as its file. */
	return frame->kind == FRAME_KERNEL &&
	       (contains_any("[kernel]", modules) || contains_any(frame->file, modules));
}

static bool is_unknown(const struct frame *frame)
{
	return frame->is_unnamed || own_view_is_unnamed_run(frame) || !*frame->name ||
	       equals(frame->name, "[unknown]") ||
	       equals(frame->name, marker_frame(MARKER_JIT)->name);
}

static verdict_t judge_names(const struct shaping *shaping, const struct frame *frame)
{
	return (is_named_by_any(frame, &shaping->excluded_symbols) ? IS_EXCLUDED : 0) |
	       (is_named_by_any(frame, &shaping->boundaries) ? IS_BOUNDARY : 0);
}

static verdict_t judge_place(const struct shaping *shaping, const struct frame *frame)
{
	verdict_t verdict = selection_judge(frame);

	if (is_in_module(frame, &shaping->excluded_modules) ||
	    (shaping->drop_unknown.value && is_unknown(frame)))
		verdict |= IS_EXCLUDED;
	if (contains_any(frame->file, &shaping->excluded_files))
		verdict |= IS_IN_EXCLUDED_FILE;
	/* In a stack without Python frames, the evaluator shows where they were. */
	if (frame->kind == FRAME_PYTHON || frame->is_in_evaluator ||
	    plumbing_is_evaluator(frame->name))
		verdict |= RUNS_PYTHON;
	return verdict | (frame->kind == FRAME_NATIVE ? IS_NATIVE : 0);
}

static bool simplify_frame(const struct shaping *shaping, struct frame *frame, struct pool *names)
{
	if (frame->kind == FRAME_MARKER || frame->is_unnamed || shaping->no_simplify.value)
		return true;

	const char *name = simplify(&shaping->simplifier, frame->name, names);
	const char *short_name = frame->short_name == frame->name
					 ? name
					 : simplify(&shaping->simplifier, frame->short_name, names);
	if (!name || !short_name)
		return false;
	frame->name = name;
	frame->short_name = short_name;
	return true;
}

struct error *shaping_judge(const struct shaping *shaping, struct frame *frame, struct pool *names,
			    verdict_t *verdict)
{
	/* A stored frame has not been through this test, which is slow. */
	if (frame->kind == FRAME_NATIVE &&
	    (selection_hides_plumbing((enum frame_selection)shaping->frames.value) ||
	     shaping->stop_at_python.value))
		frame->has_plumbing_name |= plumbing_has_name(frame);
	source_map_apply(&shaping->source_map, frame);

	/* A rule may spell a name either way. */
	verdict_t of_long_names = judge_names(shaping, frame);
	if (!simplify_frame(shaping, frame, names))
		return error_oom();
	*verdict = of_long_names | judge_names(shaping, frame) | judge_place(shaping, frame);
	return NULL;
}

/* Where the stack ends once its innermost frames are skipped. */
static size_t find_inner_end(const verdict_t *verdicts, size_t count, size_t skip)
{
	while (count && skip)
		skip -= (verdicts[--count] & VERDICT_SHOWN) != 0;
	return count;
}

/* The outermost frame that no boundary cuts off. */
static size_t find_outer_end(const verdict_t *verdicts, size_t count, bool stop_at_python)
{
	size_t native_entry = count;

	for (size_t i = count; i--;) {
		if (stop_at_python && (verdicts[i] & RUNS_PYTHON) && native_entry < count)
			return native_entry;
		if (verdicts[i] & IS_BOUNDARY)
			return i;
		if ((verdicts[i] & IS_NATIVE) && !(verdicts[i] & VERDICT_PLUMBING))
			native_entry = i;
	}
	return 0;
}

/* Follows the rules on the frames that --frames shows. False if none is left. */
static bool cut(const struct shaping *shaping, verdict_t *verdicts, size_t count)
{
	size_t inner = find_inner_end(verdicts, count, shaping->skip.value);
	size_t outer = find_outer_end(verdicts, inner, shaping->stop_at_python.value != 0);
	size_t limit = shaping->limit.value ?: SIZE_MAX;
	size_t kept = 0;
	verdict_t hiding = IS_EXCLUDED;

	for (size_t i = count; i--;) {
		bool is_candidate = i >= outer && i < inner && (verdicts[i] & VERDICT_SHOWN);
		bool stays = is_candidate && kept < limit && !(verdicts[i] & hiding);

		verdicts[i] = stays ? VERDICT_SHOWN : 0;
		kept += stays;
		/* The innermost frame is spared by file filters. */
		if (is_candidate)
			hiding |= IS_IN_EXCLUDED_FILE;
	}
	return kept > 0;
}

static enum frame_selection selection_of(const struct shaping *shaping)
{
	return (enum frame_selection)shaping->frames.value;
}

static const struct frame *cut_or_stand_in(const struct shaping *shaping, verdict_t *verdicts,
					   size_t count, bool shows_any)
{
	if (cut(shaping, verdicts, count) || !count)
		return NULL;
	if (shows_any)
		return marker_frame(MARKER_HIDDEN);

	/* The rules apply to the selection's stand-in, as they do to one that was recorded. */
	const struct frame *stand_in = selection_stand_in(selection_of(shaping));
	verdict_t verdict = VERDICT_SHOWN | judge_names(shaping, stand_in);
	return cut(shaping, &verdict, 1) ? stand_in : marker_frame(MARKER_HIDDEN);
}

const struct frame *shaping_select(const struct shaping *shaping, verdict_t *verdicts, size_t count)
{
	return cut_or_stand_in(shaping, verdicts, count,
			       selection_settle(selection_of(shaping), verdicts, count));
}

bool shaping_makes_frames(const struct shaping *shaping)
{
	return selection_of(shaping) == FRAMES_OWN;
}

struct error *shaping_finish(const struct shaping *shaping, struct frame *frames,
			     verdict_t *verdicts, size_t *count, struct pool *names)
{
	bool shows_any = selection_settle(selection_of(shaping), verdicts, *count);

	if (shaping_makes_frames(shaping)) {
		if (!own_view_mark(&shaping->own, frames, verdicts, *count, names))
			return error_oom();
		for (size_t i = 0; i < *count; i++) {
			if (verdicts[i] == VERDICT_SHOWN)
				verdicts[i] |= judge_names(shaping, &frames[i]) |
					       judge_place(shaping, &frames[i]);
		}
	}

	const struct frame *stand_in = cut_or_stand_in(shaping, verdicts, *count, shows_any);
	*count = selection_keep_shown(frames, verdicts, *count);
	if (stand_in)
		frames[(*count)++] = *stand_in;
	return NULL;
}

struct error *shaping_apply(const struct shaping *shaping, struct frame *frames, size_t *count,
			    struct pool *names)
{
	AUTO_FREE verdict_t *verdicts = calloc(*count + 1, sizeof(*verdicts));

	if (!verdicts)
		return error_oom();
	for (size_t i = 0; i < *count; i++)
		TRY(shaping_judge(shaping, &frames[i], names, &verdicts[i]));
	return shaping_finish(shaping, frames, verdicts, count, names);
}
