#include "format/stack_builder.h"

#include <errno.h>

#include "format/input.h"
#include "profile/labels.h"
#include "stack/plumbing.h"

void stack_builder_clear(struct stack_builder *builder)
{
	vector_free(&builder->stack);
	vector_free(&builder->reversed);
	table_clear(&builder->locations);
}

uint32_t stack_builder_location(struct stack_builder *builder, const struct frame *frame)
{
	uint32_t stack = profile_intern_frames(builder->profile, frame, 1);
	size_t depth;

	return stack ? *profile_stack(builder->profile, stack, &depth) : 0;
}

struct error *stack_builder_push(struct stack_builder *builder, uint32_t location)
{
	if (builder->stack.count == MAX_INPUT_DEPTH)
		return error_new(EFBIG, NULL, "the stack is past the limit of %d frames",
				 MAX_INPUT_DEPTH);
	return location && vector_push(&builder->stack, location) ? NULL : error_oom();
}

struct error *stack_builder_push_spelled(struct stack_builder *builder, const char *spelling,
					 frame_parser *parse)
{
	uint32_t *known =
		table_ensure(&builder->locations, spelling, strlen(spelling), sizeof(*known));

	if (!known)
		return error_oom();
	if (!*known) {
		AUTO_FREE char *scratch = strdup(spelling);
		struct frame frame = frame_named(FRAME_NATIVE, spelling);
		struct frame_module module;

		if (!scratch)
			return error_oom();
		parse(spelling, scratch, &frame, &module);
		*known = stack_builder_location(builder, &frame);
	}
	return stack_builder_push(builder, *known);
}

static uint32_t labels_of(struct profile *profile, const struct stack_owner *owner)
{
	struct label labels[4] = { { LABEL_PROCESS, owner->process ?: "", 0 },
				   { LABEL_THREAD, owner->thread ?: "", 0 } };
	size_t count = 2;

	if (owner->pid)
		labels[count++] = (struct label){ LABEL_PID, NULL, owner->pid };
	if (owner->tid)
		labels[count++] = (struct label){ LABEL_TID, NULL, owner->tid };
	return profile_intern_label_texts(profile, labels, count);
}

struct error *stack_builder_add(struct stack_builder *builder, const struct stack_owner *owner,
				const int64_t *values)
{
	struct profile *profile = builder->profile;
	size_t depth = builder->stack.count;

	/* In a format of events, a file's size does not bound the frames of its stacks. */
	builder->frame_count += depth;
	if (builder->frame_count > MAX_INPUT_FRAMES)
		return error_new(EFBIG, INPUT_SIZE_CURE, "it is past the limit of %d frames in all",
				 MAX_INPUT_FRAMES);
	if (!vector_reserve(&builder->reversed, depth + 1))
		return error_oom();
	for (size_t i = 0; i < depth; i++)
		builder->reversed.items[i] = builder->stack.items[depth - 1 - i];

	uint32_t stack = profile_intern_stack(profile, builder->reversed.items, depth);
	return profile_add_sample(profile, stack, labels_of(profile, owner), values);
}

bool is_python_file(const char *file)
{
	return ends_with(file, ".py") || ends_with(file, ".pyw") || ends_with(file, ".pyc") ||
	       ends_with(file, ".py:0") || (*file == '<' && ends_with(file, ">"));
}

void frame_set_library(struct frame *frame, struct frame_module *module, const char *path)
{
	*module = (struct frame_module){ .path = path,
					 .build_id = "",
					 .roles = plumbing_roles_by_path(path) };
	frame->module = module;
}
