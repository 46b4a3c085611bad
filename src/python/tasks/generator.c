#include "python/tasks/generator.h"

#define CODE_UNIT_BYTES 2
#define MAX_STACK_BYTES (1 << 20)

/* The argument of the RESUME that follows a `yield from`; after an `await` it is one more. */
#define RESUME_AFTER_YIELD_FROM 2

/* Up to 3.10. The offsets count from the end of an object's header. */
#define OPCODE_YIELD_FROM 72
#define CODE_BYTECODE 32
#define FRAME_STACK_BASE 48
#define FRAME_STATE 92 /* 3.10: below 0 until it runs, and above once it has ended */

/* The start of a generator's frame. */
struct frame_copy {
	uint64_t address;
	uint8_t bytes[128];
};

static uint64_t frame_word(const struct frame_copy *frame, size_t offset)
{
	uint64_t word = 0;

	if (offset <= sizeof(frame->bytes) - sizeof(word))
		memcpy(&word, frame->bytes + offset, sizeof(word));
	return word;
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

	if (layout->frame_model == PY_FRAMES_HEAP)
		return (struct await_link){ frame->address, code,
					    (int64_t)(int32_t)frame_word(frame,
									 layout->frame_position) *
						    layout->frame_position_unit };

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

bool await_link_read(struct object_reader *reader, uint64_t address, struct await_link *link,
		     uint64_t *caller)
{
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	struct frame_copy frame = { .address = address };

	if (!reader_copy(reader, address, frame.bytes,
			 MIN(reader->layout.frame_locals, sizeof(frame.bytes))) ||
	    (layout->frame_model == PY_FRAMES_ENTRY &&
	     (uint8_t)frame_word(&frame, layout->frame_owner) >= PY_OWNED_BY_EVALUATOR))
		return false;
	*link = link_of(reader, &frame);
	*caller = frame_word(&frame, layout->frame_previous);
	return true;
}

static bool look_at_inline_frame(struct object_reader *reader, const struct object *generator,
				 struct generator_view *view)
{
	struct frame_copy frame = { .address =
					    generator->address + reader->layout.generator_frame };

	view->state = state_of(reader, generator);
	view->link.frame = frame.address;
	if (view->state == AWAIT_RUNNING || view->state == AWAIT_FINISHED)
		return true;
	if (!reader_copy(reader, frame.address, frame.bytes,
			 MIN(reader->layout.frame_locals, sizeof(frame.bytes))))
		return false;
	view->link = link_of(reader, &frame);
	if (view->state == AWAIT_NOT_STARTED || !is_delegating(reader, generator, &frame))
		return true;
	view->awaited = awaited_by(reader, &frame);
	return view->awaited;
}

/* The end of a frame object's value stack; 0 while it runs. */
static uint64_t stack_top_of(const struct object_reader *reader, const struct frame_copy *frame)
{
	size_t body = reader->layout.header;

	if (!reader_is_from(reader, 10))
		return frame_word(frame, reader->layout.frame_stack_top);
	if ((int8_t)frame_word(frame, body + FRAME_STATE) >= 0)
		return 0;
	return frame_word(frame, body + FRAME_STACK_BASE) +
	       (uint32_t)frame_word(frame, reader->layout.frame_stack_top) * sizeof(uint64_t);
}

/* A frame that delegates is set back by one instruction, so that it repeats the YIELD_FROM. */
static bool is_before_yield_from(struct object_reader *reader, const struct await_link *link)
{
	uint64_t bytes = reader_word(reader, link->code + reader->layout.header + CODE_BYTECODE);
	uint8_t opcode = 0;

	return reader_copy(reader,
			   bytes + reader->runtime->interpreter.layout.bytes_data +
				   (uint64_t)link->position + CODE_UNIT_BYTES,
			   &opcode, sizeof(opcode)) &&
	       opcode == OPCODE_YIELD_FROM;
}

static bool look_at_frame_object(struct object_reader *reader, const struct object *generator,
				 struct generator_view *view)
{
	struct frame_copy frame = { .address = object_first_word(reader, generator) };

	view->state = AWAIT_FINISHED;
	view->link.frame = frame.address;
	if (!frame.address)
		return true;
	if (!reader_copy(reader, frame.address, frame.bytes, sizeof(frame.bytes)))
		return false;

	uint64_t top = stack_top_of(reader, &frame);

	view->link = link_of(reader, &frame);
	view->state = !top                      ? AWAIT_RUNNING
		      : view->link.position < 0 ? AWAIT_NOT_STARTED
						: AWAIT_SUSPENDED;
	if (view->state != AWAIT_SUSPENDED || !(object_is_builtin(generator, "coroutine") ||
						is_before_yield_from(reader, &view->link)))
		return true;
	view->awaited = reader_word(reader, top - sizeof(uint64_t));
	return view->awaited;
}

bool generator_look_at(struct object_reader *reader, const struct object *generator,
		       struct generator_view *view)
{
	*view = (struct generator_view){ 0 };
	return reader_is_from(reader, 11) ? look_at_inline_frame(reader, generator, view)
					  : look_at_frame_object(reader, generator, view);
}
