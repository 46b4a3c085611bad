#include "python/tasks/await_chain.h"

#define CODE_UNIT_BYTES 2
#define MAX_STACK_BYTES (1 << 20)

/* The argument of the RESUME that follows a `yield from`; after an `await` it is one more. */
#define RESUME_AFTER_YIELD_FROM 2

/* The start of a generator's frame. */
struct frame_copy {
	uint64_t address;
	uint8_t bytes[96];
};

static uint64_t frame_word(const struct frame_copy *frame, size_t offset)
{
	uint64_t word = 0;

	if (offset <= sizeof(frame->bytes) - sizeof(word))
		memcpy(&word, frame->bytes + offset, sizeof(word));
	return word;
}

static bool is_generator(const struct object *object)
{
	return object_is_builtin(object, "coroutine") || object_is_builtin(object, "generator") ||
	       object_is_builtin(object, "async_generator");
}

/* These only pass the await on to their first member. */
static bool is_wrapper(const struct object *object)
{
	return object_is_builtin(object, "coroutine_wrapper") ||
	       object_is_builtin(object, "async_generator_asend") ||
	       object_is_builtin(object, "async_generator_athrow") ||
	       object_is_builtin(object, "anext_awaitable");
}

static enum await_state state_of(struct object_reader *reader, const struct object *generator)
{
	int8_t state = (int8_t)object_word(reader, generator, reader->layout.generator_state);
	int8_t created = reader_is_from(reader, 15) ? 0 : reader_is_from(reader, 13) ? -3 : -2;
	int8_t running = reader_is_from(reader, 15) ? 4 : 0;

	if (state == created)
		return AWAIT_NOT_STARTED;
	if (state == running)
		return AWAIT_RUNNING;
	return state > created && state < running ? AWAIT_SUSPENDED : AWAIT_FINISHED;
}

/* After a plain `yield` the top of the stack can be an iterator that nobody awaits. */
static bool is_delegating(struct object_reader *reader, const struct object *generator,
			  const struct frame_copy *frame)
{
	int8_t state = (int8_t)object_word(reader, generator, reader->layout.generator_state);
	uint8_t next[CODE_UNIT_BYTES] = { 0 };

	if (reader_is_from(reader, 13))
		return reader_is_from(reader, 15) ? state >= 2 : state == -1;
	if (object_is_builtin(generator, "coroutine"))
		return true;

	uint64_t last = frame_word(frame, reader->runtime->interpreter.layout.frame_position);
	return reader_copy(reader, last + CODE_UNIT_BYTES, next, sizeof(next)) &&
	       next[1] >= RESUME_AFTER_YIELD_FROM;
}

static uint64_t awaited_by(struct object_reader *reader, const struct frame_copy *frame)
{
	uint64_t slots = frame->address + reader->layout.frame_locals;
	uint64_t top = frame_word(frame, reader->layout.frame_stack_top);
	/* 3.15 keeps a word for its own use above it. */
	size_t depth = reader_is_from(reader, 15) ? 2 : 1;

	if (!reader_is_from(reader, 14))
		top = slots + (uint32_t)top * sizeof(uint64_t);
	top -= depth * sizeof(uint64_t);
	return top - slots < MAX_STACK_BYTES ? reader_word(reader, top) & ~SLOT_TAG_BITS : 0;
}

static struct await_link link_of(struct object_reader *reader, const struct frame_copy *frame)
{
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	uint64_t code = frame_word(frame, layout->frame_code) & ~SLOT_TAG_BITS;
	uint64_t bytecode = code + layout->code_bytecode;
	uint64_t copy = layout->frame_bytecode_index
				? (uint32_t)frame_word(frame, layout->frame_bytecode_index)
				: 0;

	/* Without a GIL it points into the copy of the thread that ran it last. */
	if (copy)
		bytecode = reader_word(reader,
				       reader_word(reader, code + layout->code_bytecode_copies) +
					       (1 + copy) * sizeof(uint64_t));
	return (struct await_link){ frame->address, code,
				    (int64_t)(frame_word(frame, layout->frame_position) -
					      bytecode) };
}

/* Sets `next` to what the generator awaits, or to 0. */
static bool add_link(struct object_reader *reader, const struct object *generator,
		     struct await_chain *chain, uint64_t *next)
{
	enum await_state state = state_of(reader, generator);
	struct frame_copy frame = { .address =
					    generator->address + reader->layout.generator_frame };

	*next = 0;
	if (!chain->links.count)
		chain->state = state;
	else if (state != AWAIT_SUSPENDED)
		return false;
	if (state == AWAIT_RUNNING || state == AWAIT_FINISHED)
		return true;
	if (!reader_copy(reader, frame.address, frame.bytes,
			 MIN(reader->layout.frame_locals, sizeof(frame.bytes))) ||
	    !vector_push(&chain->links, link_of(reader, &frame)))
		return false;
	if (state == AWAIT_NOT_STARTED || !is_delegating(reader, generator, &frame))
		return true;
	*next = awaited_by(reader, &frame);
	return *next;
}

bool await_chain_read(struct object_reader *reader, uint64_t coroutine, struct await_chain *chain)
{
	uint64_t next = coroutine;

	chain->state = AWAIT_FOREIGN;
	chain->links.count = 0;
	chain->is_cut = false;
	for (int i = 0; i < AWAIT_CHAIN_MAX_LINKS; i++) {
		struct object object;

		if (!object_load(reader, next, &object))
			return false;
		if (is_wrapper(&object)) {
			next = object_first_word(reader, &object);
			continue;
		}
		if (!is_generator(&object))
			return true;
		if (!add_link(reader, &object, chain, &next))
			return false;
		if (!next)
			return true;
	}
	chain->is_cut = true;
	return true;
}

bool await_chain_equals(const struct await_chain *left, const struct await_chain *right)
{
	return left->state == right->state && left->links.count == right->links.count &&
	       (!left->links.count || memcmp(left->links.items, right->links.items,
					     left->links.count * sizeof(*left->links.items)) == 0);
}

void await_chain_clear(struct await_chain *chain)
{
	vector_free(&chain->links);
}
