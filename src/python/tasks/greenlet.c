#include "python/tasks/greenlet.h"

#include "base/cause.h"
#include "python/objects/modules.h"
#include "python/objects/object_text.h"

#define MAX_NAME_CHARACTERS 256
/* From 2.0 the object has only its weak references, its dict and its state. */
#define STATE_MEMBER (2 * sizeof(uint64_t))
#define STATE_WORDS 40
#define INLINE_TOP_FRAME_WORD 7
#define MAIN_STACK_STOP UINT64_MAX

/* Its part of the C stack, as every version has it. */
struct saved_stack {
	uint64_t start; /* 0 unless it has started and not ended */
	uint64_t stop;
	uint64_t copy;
	uint64_t copied_bytes;
	uint64_t previous;
};

bool greenlet_library_find(struct object_reader *reader, struct greenlet_library *library)
{
	AUTO_ITEMS dict_items modules = { 0 };

	if (!reader_is_from(reader, 0) || !modules_read_main(reader, &modules))
		return false;

	const struct object_type *type =
		object_type_at(reader, modules_global(reader, &modules, "greenlet", "greenlet"));
	if (!type || !equals(type->name, "greenlet.greenlet"))
		return false;

	uint64_t version = modules_global(reader, &modules, "greenlet", "__version__");
	bool is_inline = type->basic_size > reader->layout.header + STATE_MEMBER + sizeof(uint64_t);
	*library = (struct greenlet_library){
		.type = type->address,
		.is_state_inline = is_inline,
		.life_member = is_inline ? 0 : STATE_MEMBER,
		.unlinks_callers =
			reader_is_from(reader, 12) && (object_is_name(reader, version, "3.0.0") ||
						       object_is_name(reader, version, "3.0.1")),
	};
	return true;
}

static bool is_greenlet(struct object_reader *reader, uint64_t address, struct object *object)
{
	return object_load(reader, address, object) &&
	       object_inherits(reader, object, "greenlet.greenlet");
}

/* A stray pointer to the type is followed by no such thing as a stack and a parent. */
static bool read_inline(struct object_reader *reader, const struct object *object,
			struct saved_stack *stack, struct greenlet_state *state)
{
	uint64_t parent = object_word(reader, object, reader->layout.header + sizeof(*stack));
	struct object other;
	uint64_t top = reader->layout.header + INLINE_TOP_FRAME_WORD * sizeof(uint64_t);

	state->top_frame = object_word(reader, object, top);
	if (reader_is_from(reader, 11))
		object_copy(reader, object, top + sizeof(uint64_t), state->saved_words,
			    sizeof(state->saved_words));
	return object_copy(reader, object, reader->layout.header, stack, sizeof(*stack)) &&
	       stack->start < stack->stop &&
	       (stack->stop == MAIN_STACK_STOP ? !parent : is_greenlet(reader, parent, &other));
}

/* The state has a table of methods; from 3.1 its object; the exception that is being handled; the
 * arguments of a switch; the stack; the context and the frame. Before 3.1 its object comes later.
 */
static bool read_apart(struct object_reader *reader, const struct object *object,
		       struct saved_stack *stack, struct greenlet_state *state)
{
	uint64_t address = object_word(reader, object, reader->layout.header + STATE_MEMBER);
	uint64_t words[STATE_WORDS] = { 0 };
	size_t count = reader_copy_up_to(reader, address, words, sizeof(words)) / sizeof(*words);
	size_t owner = 1;

	while (owner < count && words[owner] != object->address)
		owner++;

	size_t at = 1 + (owner == 1) + (reader_is_from(reader, 11) ? 3 : 5) + 2;
	memcpy(stack, &words[at], sizeof(*stack));
	at += sizeof(*stack) / sizeof(*words);
	state->top_frame = words[at + 1];
	memcpy(state->saved_words, &words[at + 2], sizeof(state->saved_words));
	return owner < count && at + 1 < count && stack->start < stack->stop;
}

struct greenlet_state greenlet_state_of(struct object_reader *reader,
					const struct greenlet_library *library, uint64_t address)
{
	struct greenlet_state state = { 0 };
	struct saved_stack stack = { 0 };
	struct object object;

	if (!is_greenlet(reader, address, &object) ||
	    !(library->is_state_inline ? read_inline : read_apart)(reader, &object, &stack,
								   &state) ||
	    !stack.start)
		return (struct greenlet_state){ .state = AWAIT_FINISHED };
	state.is_main = stack.stop == MAIN_STACK_STOP;
	if (state.top_frame || stack.copied_bytes)
		state.state = AWAIT_SUSPENDED;
	else
		state.state = state.is_main ? AWAIT_FINISHED : AWAIT_RUNNING;
	return state;
}

/* Gives the innermost frame as the interpreter links it, or 0. A frame object is freed soon after
 * its greenlet goes on, and its place is given to another frame's. So from 3.11 its frame must be
 * the one that was saved with it. */
static uint64_t frame_of(struct object_reader *reader, const struct greenlet_state *state)
{
	struct object object;

	if (!object_load(reader, state->top_frame, &object) || !object_is_builtin(&object, "frame"))
		return 0;
	if (!reader_is_from(reader, 11))
		return object.address;

	uint64_t frame = object_word(reader, &object, reader->layout.header + sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(state->saved_words); i++) {
		if (state->saved_words[i] == frame)
			return frame;
	}
	return 0;
}

/* Innermost first. A parked greenlet's C stack is another's by now, so the library takes the entry
 * frames, which lie there, out of the chain. One that is met shows a switch that is under way. */
static bool add_frames(struct object_reader *reader, const struct greenlet_library *library,
		       uint64_t frame, size_t max_links, struct await_chain *chain)
{
	struct await_link link;

	while (frame && chain->links.count < max_links) {
		if (!await_link_read(reader, frame, &link, &frame) ||
		    !vector_push(&chain->links, link))
			return false;
	}
	link = (struct await_link){ .position =
					    frame ? CAUSE_PYTHON_DEPTH : CAUSE_PYTHON_UNREADABLE };
	return !(frame || library->unlinks_callers) || vector_push(&chain->links, link);
}

bool greenlet_read(struct object_reader *reader, const struct greenlet_library *library,
		   uint64_t address, size_t max_links, struct await_chain *chain)
{
	struct greenlet_state state = greenlet_state_of(reader, library, address);

	chain->state = state.state;
	chain->links.count = 0;
	chain->is_cut = false;
	if (!state.top_frame)
		return true;

	uint64_t frame = frame_of(reader, &state);
	if (!frame || !add_frames(reader, library, frame, max_links, chain) ||
	    greenlet_state_of(reader, library, address).top_frame != state.top_frame)
		return false;
	vector_reverse(&chain->links);
	return true;
}

char *greenlet_name_of(struct object_reader *reader, const struct greenlet_library *library,
		       uint64_t address)
{
	struct object object;
	struct object name;

	if (object_load_as(reader, dict_attribute(reader, address, "name"), OBJECT_STR, &name))
		return object_text(reader, name.address, MAX_NAME_CHARACTERS);
	if (greenlet_state_of(reader, library, address).is_main)
		return strdup("main");
	if (!object_load(reader, address, &object))
		return NULL;

	const char *dot = strrchr(object.type->name, '.');
	return strdup(dot ? dot + 1 : object.type->name);
}
