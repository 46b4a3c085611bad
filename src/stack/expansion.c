#include "stack/expansion.h"

struct expansion {
	struct sites *sites;
	const site_id *stack;
	enum frame_selection selection;
	frame_list *frames;
	size_t innermost_python; /* the stack's length if there is none */
	size_t start_up;         /* the sites from here outwards only start the thread */
};

bool is_start_up_name(const char *name)
{
	static const char *const names[] = {
		"_start",
		"_start_c",
		"__libc_start_main",
		"__libc_start_main_impl",
		"__libc_start_call_main",
		"libc_start_main_stage2",
		"clone",
		"clone3",
		"__clone",
		"__clone3",
		"__GI___clone",
		"__GI___clone3",
		"start_thread",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (equals(name, names[i]))
			return true;
	}
	return false;
}

static const struct site *site_at(const struct expansion *expansion, size_t index)
{
	return sites_get_named(expansion->sites, expansion->stack[index]);
}

static bool is_start_up(const struct expansion *expansion, size_t index, bool is_root)
{
	const struct site *site = site_at(expansion, index);

	if (site->kind != FRAME_NATIVE)
		return false;
	if (!site->frames[0].is_unnamed)
		return is_start_up_name(site->frames[0].name);
	/* The entry point of a stripped program calls the C library and nothing else. */
	return site->is_in_c_library || (is_root && site_at(expansion, index - 1)->is_in_c_library);
}

static void survey(struct expansion *expansion, size_t count)
{
	size_t index = 0;

	while (index < count && site_at(expansion, index)->kind != FRAME_PYTHON)
		index++;
	expansion->innermost_python = index;

	/* A thread that is still starting keeps the frame in which it is. */
	index = count;
	while (index > 1 && site_at(expansion, index - 2)->kind != FRAME_KERNEL &&
	       is_start_up(expansion, index - 1, index == count))
		index--;
	expansion->start_up = index;
}

static bool is_unnamed_in_interpreter(const struct expansion *expansion, size_t index)
{
	const struct site *site = site_at(expansion, index);

	return site->is_in_interpreter && site->frames[0].is_unnamed;
}

/* Without names, the interpreter's functions on the way to a Python frame cannot be told from
 * plumbing, and nearly all are. Beyond the last Python frame they are doing its work, and of
 * several in a row the innermost stands for all. */
static bool is_plumbing(const struct expansion *expansion, size_t index, const struct frame *frame)
{
	if (frame->is_plumbing || index >= expansion->start_up)
		return true;
	return is_unnamed_in_interpreter(expansion, index) &&
	       (index > expansion->innermost_python ||
		(index > 0 && is_unnamed_in_interpreter(expansion, index - 1) &&
		 !site_at(expansion, index - 1)->frames[0].is_plumbing));
}

/* Adds the frames of one site from `first` up to `end`. */
static bool add_frames(const struct expansion *expansion, size_t index, size_t first, size_t end)
{
	const struct site *site = site_at(expansion, index);
	bool has_caller = false;

	for (size_t i = first; i < MIN(end, site->frame_count); i++) {
		struct frame frame = site->frames[i];

		frame.is_plumbing = is_plumbing(expansion, index, &frame);
		if (frame.is_plumbing && expansion->selection == FRAMES_MIXED)
			continue;
		frame.is_inlined = has_caller;
		has_caller = true;
		if (!vector_push(expansion->frames, frame))
			return false;
	}
	return true;
}

static bool add_sites(const struct expansion *expansion, size_t count)
{
	for (size_t index = count; index-- > 0;) {
		size_t holder = index;
		bool holds_python = site_at(expansion, index)->kind == FRAME_NATIVE && index > 0 &&
				    site_at(expansion, index - 1)->kind == FRAME_PYTHON;

		if (!add_frames(expansion, index, 0, holds_python ? 1 : SIZE_MAX))
			return false;
		if (!holds_python)
			continue;

		/* What is inlined into the evaluator was called by the Python frames in it. */
		while (index > 0 && site_at(expansion, index - 1)->kind == FRAME_PYTHON) {
			if (!add_frames(expansion, --index, 0, SIZE_MAX))
				return false;
		}
		if (!add_frames(expansion, holder, 1, SIZE_MAX))
			return false;
	}
	return true;
}

bool expand_stack(struct sites *sites, const site_id *stack, size_t count,
		  enum frame_selection selection, frame_list *frames)
{
	struct expansion expansion = {
		.sites = sites, .stack = stack, .selection = selection, .frames = frames
	};

	frames->count = 0;
	survey(&expansion, count);
	if (!add_sites(&expansion, count))
		return false;
	if (frames->count || !count)
		return true;

	/* All of it was plumbing, as while the interpreter starts. */
	expansion.selection = FRAMES_ALL;
	return add_frames(&expansion, 0, 0, 1);
}
