#include "stack/expansion.h"

#include "native/symbols/cython_name.h"

struct expansion {
	struct sites *sites;
	layer_set layers;
	frame_list *frames;
};

/* Cython's wrapper and the body that it calls are one call to their author. */
static void drop_wrapper_of(frame_list *frames, const struct frame *body)
{
	const struct frame *last = frames->count ? &frames->items[frames->count - 1] : NULL;

	if (last && cython_passes_on(last->system_name, body->system_name) &&
	    last->module == body->module && equals(last->name, body->name))
		frames->count--;
}

/* Adds the frames of one site from `first` up to `end`. */
static bool add_frames(const struct expansion *expansion, site_id id, size_t first, size_t end)
{
	if (sites_get(expansion->sites, id)->kind == FRAME_NATIVE &&
	    !(expansion->layers & LAYER_NATIVE))
		return true;

	const struct site *site = sites_get_named(expansion->sites, id);
	for (size_t i = first; i < MIN(end, site->frame_count); i++) {
		struct frame frame = site->frames[i];

		frame.is_inlined = i > first;
		if (*frame.system_name && !frame.is_inlined)
			drop_wrapper_of(expansion->frames, &frame);
		if (!vector_push(expansion->frames, frame))
			return false;
	}
	return true;
}

/* The frames of other runtimes are frames of the C stack themselves. */
static bool is_in_evaluator(const struct sites *sites, site_id id)
{
	return sites_get(sites, id)->kind == FRAME_PYTHON;
}

bool expand_stack(struct sites *sites, const site_id *stack, size_t count, layer_set layers,
		  frame_list *frames)
{
	struct expansion expansion = { sites, layers, frames };

	frames->count = 0;
	while (count) {
		site_id site = stack[--count];
		bool is_holder = sites_get(sites, site)->kind == FRAME_NATIVE && count &&
				 is_in_evaluator(sites, stack[count - 1]);

		if (!add_frames(&expansion, site, 0, is_holder ? 1 : SIZE_MAX))
			return false;
		if (!is_holder)
			continue;

		/* What is inlined into the evaluator was called by the managed frames in it. */
		while (count && is_in_evaluator(sites, stack[count - 1])) {
			if (!add_frames(&expansion, stack[--count], 0, SIZE_MAX))
				return false;
		}
		if (!add_frames(&expansion, site, 1, SIZE_MAX))
			return false;
	}
	return true;
}
