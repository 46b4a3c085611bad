#include "shape/shaping.h"

#include "base/cause.h"
#include "python/interpreter/plumbing.h"
#include "shape/rules.h"
#include "stack/expansion.h"

#define EVALUATOR_PREFIX "_PyEval_EvalFrame"

enum {
	IS_SHOWN = 1 << 0, /* by --frames */
	IS_EXCLUDED = 1 << 1,
	IS_IN_EXCLUDED_FILE = 1 << 2,
	IS_BOUNDARY = 1 << 3,
	RUNS_PYTHON = 1 << 4,
	IS_NATIVE = 1 << 5,
	IS_PLUMBING = 1 << 6,
	MAY_START_THREAD = 1 << 7, /* plumbing at the outer end of a stack */
	MAY_CALL_PYTHON = 1 << 8,  /* plumbing on the way to a Python frame */
	IS_UNNAMED = 1 << 9,
};

const struct frame shaping_marker = {
	.kind = FRAME_MARKER,
	.name = "[hidden]",
	.short_name = "[hidden]",
	.system_name = "",
	.file = "",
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
	return frame->is_unnamed || !*frame->name || equals(frame->name, "[unknown]");
}

static bool marks_any(const struct frame *marker, const enum cause *causes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (equals(marker->name, cause_marker(causes[i])))
			return true;
	}
	return false;
}

/* A marker goes with the frames whose absence it explains. */
static bool is_marker_shown(const struct frame *marker, enum frame_selection shown)
{
	static const enum cause native[] = {
		CAUSE_STACK_LIMIT,    CAUSE_STACK_UNREADABLE, CAUSE_STACK_DROPPED,
		CAUSE_NO_UNWIND_INFO, CAUSE_BAD_FRAME,        CAUSE_UNMAPPED_CODE,
		CAUSE_FRAME_POINTERS, CAUSE_NATIVE_DEPTH,     CAUSE_KERNEL_DEPTH,
		CAUSE_PYTHON_ORDER,
	};
	static const enum cause python[] = { CAUSE_PYTHON_DEPTH, CAUSE_PYTHON_UNREADABLE,
					     CAUSE_PYTHON_MISSING, CAUSE_PYTHON_ORDER };

	if (shown == FRAMES_PYTHON)
		return !marks_any(marker, native, ARRAY_SIZE(native));
	if (shown == FRAMES_NATIVE)
		return !equals(marker->name, "[gc]") &&
		       !marks_any(marker, python, ARRAY_SIZE(python));
	return true;
}

static bool is_shown(const struct frame *frame, enum frame_selection shown)
{
	if (frame->kind == FRAME_MARKER)
		return is_marker_shown(frame, shown);
	return shown != (frame->kind == FRAME_PYTHON ? FRAMES_NATIVE : FRAMES_PYTHON);
}

/* A stored frame is not marked as plumbing, so that is also told from its names. */
static verdict_t judge_native_role(const struct frame *frame)
{
	const char *module = frame->module ? base_name(frame->module->path) : "";
	bool is_in_interpreter = starts_with(module, "python") || starts_with(module, "libpython");

	/* In a stack without Python frames, the evaluator shows where they were. */
	if (starts_with(frame->name, EVALUATOR_PREFIX))
		return RUNS_PYTHON | IS_PLUMBING;
	if (frame->is_unnamed ? starts_with(module, "libc.so") : is_start_up_name(frame->name))
		return IS_NATIVE | MAY_START_THREAD | (frame->is_plumbing ? IS_PLUMBING : 0);
	if (frame->is_plumbing ||
	    (is_in_interpreter && (python_is_plumbing(frame->name) || equals(frame->name, "main"))))
		return IS_PLUMBING;
	if (!frame->is_unnamed)
		return IS_NATIVE;
	return IS_NATIVE | IS_UNNAMED | (is_in_interpreter ? MAY_CALL_PYTHON : 0);
}

static verdict_t judge_names(const struct shaping *shaping, const struct frame *frame)
{
	return (is_named_by_any(frame, &shaping->excluded_symbols) ? IS_EXCLUDED : 0) |
	       (is_named_by_any(frame, &shaping->boundaries) ? IS_BOUNDARY : 0);
}

static verdict_t judge_place(const struct shaping *shaping, const struct frame *frame)
{
	enum frame_selection shown = (enum frame_selection)shaping->frames.value;
	verdict_t verdict = is_shown(frame, shown) ? IS_SHOWN : 0;

	if (is_in_module(frame, &shaping->excluded_modules) ||
	    (shaping->drop_unknown.value && is_unknown(frame)))
		verdict |= IS_EXCLUDED;
	if (contains_any(frame->file, &shaping->excluded_files))
		verdict |= IS_IN_EXCLUDED_FILE;
	if (frame->kind == FRAME_PYTHON)
		verdict |= RUNS_PYTHON;
	if (frame->kind == FRAME_NATIVE && (shown == FRAMES_MIXED || shaping->stop_at_python.value))
		verdict |= judge_native_role(frame);
	return verdict;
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
	source_map_apply(&shaping->source_map, frame);

	/* A rule may spell a name either way. */
	verdict_t of_long_names = judge_names(shaping, frame);
	if (!simplify_frame(shaping, frame, names))
		return error_oom();
	*verdict = of_long_names | judge_names(shaping, frame) | judge_place(shaping, frame);
	return NULL;
}

static void settle_plumbing(verdict_t *verdicts, size_t count, bool hides_it)
{
	bool leads_to_python = false;

	/* The entry point of a stripped program. */
	if (count > 1 && (verdicts[0] & IS_UNNAMED) && (verdicts[1] & MAY_START_THREAD))
		verdicts[0] |= MAY_START_THREAD;
	for (size_t i = 0; i + 1 < count && (verdicts[i] & MAY_START_THREAD); i++)
		verdicts[i] |= IS_PLUMBING;
	for (size_t i = count; i--;) {
		if (leads_to_python && (verdicts[i] & MAY_CALL_PYTHON))
			verdicts[i] |= IS_PLUMBING;
		if (hides_it && (verdicts[i] & IS_PLUMBING))
			verdicts[i] &= ~IS_SHOWN;
		leads_to_python |= (verdicts[i] & RUNS_PYTHON) != 0;
	}
}

/* Where the stack ends once its innermost frames are skipped. */
static size_t find_inner_end(const verdict_t *verdicts, size_t count, size_t skip)
{
	while (count && skip)
		skip -= (verdicts[--count] & IS_SHOWN) != 0;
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
		if ((verdicts[i] & IS_NATIVE) && !(verdicts[i] & IS_PLUMBING))
			native_entry = i;
	}
	return 0;
}

void shaping_select(const struct shaping *shaping, verdict_t *verdicts, size_t count)
{
	settle_plumbing(verdicts, count, shaping->frames.value == FRAMES_MIXED);

	size_t inner = find_inner_end(verdicts, count, shaping->skip.value);
	size_t outer = find_outer_end(verdicts, inner, shaping->stop_at_python.value != 0);
	size_t room = shaping->limit.value ?: SIZE_MAX;
	verdict_t hiding = IS_EXCLUDED;

	for (size_t i = count; i--;) {
		bool is_candidate = i >= outer && i < inner && (verdicts[i] & IS_SHOWN);

		verdicts[i] = is_candidate && room && !(verdicts[i] & hiding);
		room -= verdicts[i];
		/* The innermost frame is spared by file filters. */
		if (is_candidate)
			hiding |= IS_IN_EXCLUDED_FILE;
	}
}

struct error *shaping_apply(const struct shaping *shaping, struct frame *frames, size_t *count,
			    struct pool *names)
{
	AUTO_FREE verdict_t *verdicts = calloc(*count + 1, sizeof(*verdicts));
	bool has_host = false;
	size_t kept = 0;

	if (!verdicts)
		return error_oom();
	for (size_t i = 0; i < *count; i++)
		TRY(shaping_judge(shaping, &frames[i], names, &verdicts[i]));
	shaping_select(shaping, verdicts, *count);
	for (size_t i = 0; i < *count; i++) {
		/* An inlined call must not seem to be part of an unrelated frame before it. */
		has_host &= frames[i].is_inlined;
		if (!verdicts[i])
			continue;
		frames[kept] = frames[i];
		frames[kept++].is_inlined = has_host;
		has_host = true;
	}
	if (*count && !kept)
		frames[kept++] = shaping_marker;
	*count = kept;
	return NULL;
}
