#pragma once

/* Building the samples of a profile frame by frame, for the readers of formats other than pprof. */

#include "profile/model.h"

/* Whose a stack is, as far as a file says. The names may be NULL. */
struct stack_owner {
	int64_t pid;
	int64_t tid;
	const char *process;
	const char *thread;
};

/* Set `profile`, and zero the rest. */
struct stack_builder {
	struct profile *profile;
	VECTOR(uint32_t) stack; /* of locations, outermost first */
	VECTOR(uint32_t) reversed;
	struct table locations; /* by spelling */
	size_t frame_count;     /* of all samples so far */
};

/* Fills in a frame that starts as a native one named `spelling`. `scratch` is a copy of that, for
 * the frame to borrow parts of. */
typedef void frame_parser(const char *spelling, char *scratch, struct frame *frame,
			  struct frame_module *module);

void stack_builder_clear(struct stack_builder *builder);

/* The location of just this frame. 0 when memory runs out. */
uint32_t stack_builder_location(struct stack_builder *builder, const struct frame *frame);

/* These add a frame at the inner end. A location of 0 is taken for a lack of memory. */
MUST_USE struct error *stack_builder_push(struct stack_builder *builder, uint32_t location);
MUST_USE struct error *stack_builder_push_spelled(struct stack_builder *builder,
						  const char *spelling, frame_parser *parse);

/* Adds `values` to the sample of the stack as it stands. */
MUST_USE struct error *stack_builder_add(struct stack_builder *builder,
					 const struct stack_owner *owner, const int64_t *values);

/* Whether a frame in that file is certainly Python. */
bool is_python_file(const char *file);

/* Makes a frame a native one of the library at `path`. */
void frame_set_library(struct frame *frame, struct frame_module *module, const char *path);
