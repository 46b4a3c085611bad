#include "api/stack.h"

#include <xxhash.h>

ASSERT_SAME_VALUE(STACKTAP_KIND_PYTHON, FRAME_PYTHON);
ASSERT_SAME_VALUE(STACKTAP_KIND_NATIVE, FRAME_NATIVE);
ASSERT_SAME_VALUE(STACKTAP_KIND_KERNEL, FRAME_KERNEL);
ASSERT_SAME_VALUE(STACKTAP_KIND_MARKER, FRAME_MARKER);
ASSERT_SAME_VALUE(STACKTAP_KIND_JAVA, FRAME_JAVA);
ASSERT_SAME_VALUE(STACKTAP_KIND_JAVASCRIPT, FRAME_JAVASCRIPT);

struct stacktap_frame {
	enum stacktap_kind kind;
	uint32_t line;
	const char *name;
	const char *file;
	const char *module;
	uint64_t hash;
};

struct stacktap_stack {
	VECTOR(struct stacktap_frame) frames;
	struct pool strings;
	uint64_t hash;
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, strlen(text) + 1, seed);
}

static bool add_frame(struct stacktap_stack *stack, const struct frame *frame)
{
	struct stacktap_frame copy = {
		.kind = (enum stacktap_kind)frame->kind,
		.line = frame->line,
		.name = pool_string(&stack->strings, frame->name),
		.file = pool_string(&stack->strings, frame->file),
		.module = pool_string(&stack->strings, frame->module ? frame->module->path : ""),
	};

	if (!copy.name || !copy.file || !copy.module)
		return false;
	copy.hash = (uint64_t)copy.kind << 32 | copy.line;
	copy.hash = hash_text(copy.module, hash_text(copy.file, hash_text(copy.name, copy.hash)));
	stack->hash = XXH3_64bits_withSeed(&copy.hash, sizeof(copy.hash), stack->hash);
	return vector_push(&stack->frames, copy);
}

struct error *public_stack_new(const frame_list *frames, struct stacktap_stack **out)
{
	struct stacktap_stack *stack = calloc(1, sizeof(*stack));

	if (!stack)
		return error_oom();
	vector_for_each(frame, frames) {
		if (!add_frame(stack, frame)) {
			stacktap_stack_free(stack);
			return error_oom();
		}
	}
	*out = stack;
	return NULL;
}

size_t stacktap_stack_size(const struct stacktap_stack *stack)
{
	return stack->frames.count;
}

const struct stacktap_frame *stacktap_stack_frame(const struct stacktap_stack *stack, size_t index)
{
	return index < stack->frames.count ? &stack->frames.items[index] : NULL;
}

bool stacktap_stack_equal(const struct stacktap_stack *left, const struct stacktap_stack *right)
{
	bool is_equal = left->frames.count == right->frames.count;

	for (size_t i = 0; is_equal && i < left->frames.count; i++)
		is_equal = stacktap_frame_equal(&left->frames.items[i], &right->frames.items[i]);
	return is_equal;
}

uint64_t stacktap_stack_hash(const struct stacktap_stack *stack)
{
	return stack->hash;
}

void stacktap_stack_free(struct stacktap_stack *stack)
{
	if (!stack)
		return;
	vector_free(&stack->frames);
	pool_clear(&stack->strings);
	free(stack);
}

enum stacktap_kind stacktap_frame_kind(const struct stacktap_frame *frame)
{
	return frame->kind;
}

const char *stacktap_frame_name(const struct stacktap_frame *frame)
{
	return frame->name;
}

const char *stacktap_frame_file(const struct stacktap_frame *frame)
{
	return frame->file;
}

uint32_t stacktap_frame_line(const struct stacktap_frame *frame)
{
	return frame->line;
}

const char *stacktap_frame_module(const struct stacktap_frame *frame)
{
	return frame->module;
}

bool stacktap_frame_equal(const struct stacktap_frame *left, const struct stacktap_frame *right)
{
	return left->hash == right->hash && left->kind == right->kind &&
	       left->line == right->line && equals(left->name, right->name) &&
	       equals(left->file, right->file) && equals(left->module, right->module);
}

uint64_t stacktap_frame_hash(const struct stacktap_frame *frame)
{
	return frame->hash;
}
