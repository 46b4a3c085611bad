#include "python/locks/with_blocks.h"

#include "python/frames/line_table.h"
#include "python/locks/lock_object.h"
#include "python/objects/object_text.h"

#define MAX_TABLE_BYTES (256 << 10)
#define MAX_NESTED_HANDLERS 64
#define UNIT_BYTES 2

/* Up to 3.10. */
#define MAX_BLOCKS 20
#define SETUP_WITH 143
#define EXTENDED_ARG 144

/* Where an exception would go, and how much of the value stack would be kept. The stack pointer
 * that a frame has saved is often stale, but this much is certainly in use. */
struct handler {
	uint32_t target;
	uint32_t depth;
};

/* Innermost first. */
struct handlers {
	struct handler items[MAX_NESTED_HANDLERS];
	size_t count;
};

/* The contents of a bytes object that is a member of the frame's code, for the caller to free. */
static uint8_t *copy_member(struct object_reader *objects, const struct lock_frame *frame,
			    uint32_t member, size_t *size)
{
	struct object bytes;
	struct py_text text;

	if (!object_load_as(objects, object_word(objects, &frame->code->object, member),
			    OBJECT_BYTES, &bytes) ||
	    !object_locate_text(objects, &bytes, MAX_TABLE_BYTES, &text) || text.is_cut)
		return NULL;

	AUTO_FREE uint8_t *contents = malloc(text.size + 1);
	*size = text.size;
	return contents && object_copy_text(objects, &bytes, &text, contents) ? TAKE(contents)
									      : NULL;
}

/* Six bits a byte, the highest first. */
static uint32_t read_number(struct cursor *cursor)
{
	const uint8_t continues = 0x40;
	uint32_t number = 0;
	uint8_t byte;

	do {
		byte = cursor_byte(cursor);
		number = number << 6 | (byte & (continues - 1));
	} while (byte & continues);
	return number;
}

static bool find_handler(struct cursor table, uint32_t position, struct handler *handler)
{
	while (cursor_has_more(&table)) {
		uint32_t start = read_number(&table) * UNIT_BYTES;
		uint32_t size = read_number(&table) * UNIT_BYTES;

		handler->target = read_number(&table) * UNIT_BYTES;
		handler->depth = read_number(&table) >> 1;
		if (position - start < size)
			return true;
	}
	return false;
}

/* From 3.11 a table gives each instruction's handler, and a handler's own is the next one out. */
static void read_table(struct object_reader *objects, const struct lock_frame *frame, size_t most,
		       struct handlers *handlers)
{
	size_t size = 0;
	AUTO_FREE uint8_t *table =
		copy_member(objects, frame, objects->layout.code_handlers, &size);
	uint32_t position = (uint32_t)frame->position;

	while (table && handlers->count < most &&
	       find_handler(cursor_over(table, size), position, &handlers->items[handlers->count]))
		position = handlers->items[handlers->count++].target;
}

static void read_block_stack(struct object_reader *objects, const struct lock_frame *frame,
			     struct handlers *handlers)
{
	struct {
		uint32_t count, state;
		struct {
			uint32_t type;
			struct handler handler;
		} blocks[MAX_BLOCKS];
	} stack = { 0 };

	if (!reader_copy(objects, frame->address + objects->layout.frame_block_count, &stack,
			 sizeof(stack)) ||
	    stack.count > MAX_BLOCKS)
		return;
	while (stack.count)
		handlers->items[handlers->count++] = stack.blocks[--stack.count].handler;
}

/* At least the first `most`, if there are as many. */
static void read_handlers(struct object_reader *objects, const struct lock_frame *frame,
			  size_t most, struct handlers *handlers)
{
	handlers->count = 0;
	if (objects->layout.code_handlers)
		read_table(objects, frame, most, handlers);
	else
		read_block_stack(objects, frame, handlers);
}

static uint64_t lock_of_function(struct lock_reader *reader, const struct object *function,
				 uint64_t self)
{
	struct object_reader *objects = &reader->objects;
	const struct lock_code *code = lock_code_of(reader, function);
	struct object manager;

	if (!code || code->home == HOME_OTHER || !object_is_name(objects, code->name, "__exit__") ||
	    !object_load(objects, self, &manager))
		return 0;
	return equals(manager.type->name, "_ImportLockContext") ? GLOBAL_IMPORT_LOCK
								: lock_unwrap(objects, self);
}

/* Up to 3.13 a block keeps a bound method in one slot. From 3.14 it keeps the method and then the
 * manager, which is `next`. */
static uint64_t lock_in_slot(struct lock_reader *reader, uint64_t slot, uint64_t next)
{
	struct object_reader *objects = &reader->objects;
	struct object method;

	if (!object_load(objects, slot, &method))
		return 0;
	if (reader_is_from(objects, 14))
		return lock_is_descriptor(objects, &method, "__exit__")
			       ? next
			       : lock_of_function(reader, &method, next);

	uint64_t self = object_method_self(objects, slot);
	if (!self)
		return lock_method_self(objects, &method, "__exit__");
	return object_load(objects, object_first_word(objects, &method), &method)
		       ? lock_of_function(reader, &method, self)
		       : 0;
}

void with_blocks_read(struct lock_reader *reader, const struct lock_frame *frame,
		      with_blocks *blocks)
{
	size_t width = reader_is_from(&reader->objects, 14) ? 2 : 1;
	AUTO_ADDRESSES object_addresses values = { 0 };
	struct handlers handlers;

	read_handlers(&reader->objects, frame, 1, &handlers);
	lock_frame_values(reader, frame, handlers.count ? handlers.items[0].depth : 0, &values);
	for (size_t depth = width; depth <= values.count; depth++) {
		uint64_t lock =
			lock_in_slot(reader, values.items[depth - width], values.items[depth - 1]);

		if (lock && !vector_push(blocks, (struct with_block){ lock, depth }))
			reader->objects.reads_left = 0;
	}
}

/* Up to 3.10 only the instruction that began a block has the statement's line. */
static int32_t find_setup(struct object_reader *objects, const struct lock_frame *frame,
			  uint32_t target)
{
	size_t size = 0;
	AUTO_FREE uint8_t *code =
		copy_member(objects, frame, objects->layout.code_instructions, &size);
	uint32_t step = reader_is_from(objects, 10) ? UNIT_BYTES : 1;
	uint32_t argument = 0;

	for (uint32_t at = 0; code && at + UNIT_BYTES <= size; at += UNIT_BYTES) {
		argument |= code[at + 1];
		if (code[at] == SETUP_WITH && (at + UNIT_BYTES) / step + argument == target)
			return (int32_t)at;
		argument = code[at] == EXTENDED_ARG ? argument << 8 : 0;
	}
	return -1;
}

/* A `try` inside the block has a handler of the same depth, so the block's is the last before a
 * shallower one. Those further out can have that depth again, for their own clean-up. */
static int32_t statement_position(struct object_reader *objects, const struct lock_frame *frame,
				  size_t depth)
{
	const struct handler *own = NULL;
	struct handlers handlers;

	read_handlers(objects, frame, MAX_NESTED_HANDLERS, &handlers);
	for (size_t i = 0; i < handlers.count && handlers.items[i].depth >= depth; i++) {
		if (handlers.items[i].depth == depth)
			own = &handlers.items[i];
	}
	if (!own)
		return -1;
	/* The second instruction of the handler calls __exit__. */
	return objects->layout.code_handlers ? (int32_t)(own->target + UNIT_BYTES)
					     : find_setup(objects, frame, own->target);
}

uint32_t with_block_line(struct lock_reader *reader, const struct lock_frame *frame, size_t depth)
{
	struct object_reader *objects = &reader->objects;
	const struct py_layout *layout = &objects->runtime->interpreter.layout;
	int32_t position = statement_position(objects, frame, depth);
	struct python_line_table table = { .first_line = frame->code->first_line };
	AUTO_FREE uint8_t *lines = copy_member(objects, frame, layout->code_lines, &table.size);

	table.bytes = lines;
	return lines && position >= 0
		       ? python_locate(&objects->runtime->version, &table, position).line
		       : 0;
}
