#include "python/tasks/await_chain.h"

#include "python/objects/dict.h"
#include "python/objects/object_text.h"
#include "python/tasks/task_object.h"

/* How far the search behind opaque links goes, for one chain. */
#define MAX_OPAQUE_LINKS 64

struct walk {
	struct object_reader *reader;
	const struct await_start *start;
	struct await_chain *chain;
	uint64_t opaque[MAX_OPAQUE_LINKS]; /* the links that are being looked behind */
	size_t opaque_count;
	size_t looks_left;
};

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

/* Sets `next` to what the generator awaits, or to 0. */
static bool add_link(struct object_reader *reader, const struct object *generator,
		     struct await_chain *chain, uint64_t *next)
{
	struct generator_view view;

	*next = 0;
	if (!generator_look_at(reader, generator, &view))
		return false;
	if (!chain->links.count) {
		chain->state = view.state;
		chain->root_frame = view.link.frame;
	} else if (view.state != AWAIT_SUSPENDED) {
		return false;
	}
	*next = view.awaited;
	return view.state == AWAIT_RUNNING || view.state == AWAIT_FINISHED ||
	       vector_push(&chain->links, view.link);
}

static bool is_awaitable(struct object_reader *reader, const struct object *object)
{
	uint64_t methods =
		reader_word(reader, object->type->address + reader->layout.type_async_methods);

	return methods && reader_word(reader, methods);
}

static bool is_future_iterator(const struct object *object)
{
	return equals(object->type->name, "_asyncio.FutureIter");
}

/* A future's own members lead to other tasks, and not to anything that is being awaited. */
static bool may_be_awaited_by(struct object_reader *reader, const struct object *object,
			      const struct object *holder)
{
	return is_generator(object) || is_wrapper(object) || is_future_iterator(object) ||
	       ((object->type == holder->type || is_awaitable(reader, object)) &&
		!object_inherits(reader, object, "_asyncio.Future") &&
		!object_inherits(reader, object, "Future"));
}

/* A future that is written in Python yields itself from its own __await__. 0 for another frame. */
static uint64_t future_of(struct object_reader *reader, const struct await_link *link)
{
	uint64_t name =
		reader_word(reader, link->code + reader->runtime->interpreter.layout.code_name);

	return object_is_name(reader, name, "__await__")
		       ? reader_word(reader, link->frame + reader->layout.frame_locals) &
				 ~SLOT_TAG_BITS
		       : 0;
}

static bool follow(struct walk *walk, uint64_t next, uint64_t *future);

/* Adds the links behind an opaque one, if they can be known, and gives whether they were. */
static bool look_behind(struct walk *walk, const struct object *opaque)
{
	AUTO_ADDRESSES object_addresses held = { 0 };
	struct await_chain *chain = walk->chain;
	size_t count = chain->links.count;

	for (size_t i = 0; i < walk->opaque_count; i++) {
		if (walk->opaque[i] == opaque->address)
			return false;
	}
	if (!walk->start->awaited || !walk->looks_left ||
	    (!walk->opaque_count &&
	     !future_wakes_only(walk->reader, walk->start->awaited, walk->start->task)))
		return false;
	walk->looks_left--;
	walk->opaque[walk->opaque_count++] = opaque->address;
	object_list_held(walk->reader, opaque, &held);

	/* If it holds several links of the chain, the one that it awaits is the outermost. */
	struct await_chain best = { 0 };
	bool is_found = false;
	vector_for_each(address, &held) {
		struct object object;
		uint64_t future = 0;

		if (object_load(walk->reader, *address, &object) &&
		    may_be_awaited_by(walk->reader, &object, opaque) &&
		    follow(walk, *address, &future) && future == walk->start->awaited &&
		    (!is_found || chain->links.count - count > best.links.count)) {
			best.links.count = 0;
			is_found = vector_append(&best.links, chain->links.items + count,
						 chain->links.count - count);
		}
		chain->links.count = count;
		chain->is_cut = false;
	}
	walk->opaque_count--;
	is_found = is_found && vector_append(&chain->links, best.links.items, best.links.count);
	await_chain_clear(&best);
	return is_found;
}

/* Appends the links from `next` on. Sets `future` to the one at their end, if that is known. */
static bool follow(struct walk *walk, uint64_t next, uint64_t *future)
{
	struct object_reader *reader = walk->reader;
	struct await_chain *chain = walk->chain;

	/* Wrappers are no links, and must not be followed for ever either. */
	for (size_t i = 0; i < 2 * walk->start->max_links; i++) {
		struct object object;

		if (!object_load(reader, next, &object))
			return false;
		if (is_wrapper(&object)) {
			next = object_first_word(reader, &object);
			continue;
		}
		if (is_future_iterator(&object)) {
			*future = object_first_word(reader, &object);
			return true;
		}
		if (chain->links.count == walk->start->max_links)
			break;
		if (!is_generator(&object)) {
			if (!vector_push(&chain->links,
					 (struct await_link){ .code = object.type->address }))
				return false;
			if (look_behind(walk, &object))
				*future = walk->start->awaited;
			return true;
		}
		if (!add_link(reader, &object, chain, &next))
			return false;
		if (!next) {
			if (walk->opaque_count)
				*future = future_of(reader,
						    &chain->links.items[chain->links.count - 1]);
			return true;
		}
	}
	chain->is_cut = true;
	return true;
}

bool await_chain_read(struct object_reader *reader, const struct await_start *start,
		      struct await_chain *chain)
{
	struct walk walk = { reader, start, chain, .looks_left = MAX_OPAQUE_LINKS };
	uint64_t future;

	chain->state = AWAIT_OPAQUE;
	chain->root_frame = 0;
	chain->links.count = 0;
	chain->is_cut = false;
	return follow(&walk, start->coroutine, &future);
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
