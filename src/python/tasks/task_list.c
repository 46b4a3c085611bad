#include "python/tasks/task_list.h"

#define MAX_THREADS 32768
#define MAX_ATTEMPTS 5
#define OLD_ONES_IN_A_ROW 32
#define IS_REFERENCE 1ULL

/* A sample can do without one in this many of a set that changes while it is read. */
#define TOLERATED_LOSS 64

struct listing {
	struct object_reader *reader;
	const struct python_asyncio *asyncio;
	const struct old_candidates *old;
	bool is_for_sample;
	object_addresses *found;
	bool has_skipped;
};

/* Each link must be confirmed by the one back, or a task has left the ring meanwhile. */
static bool follow_ring(struct listing *listing, uint64_t head)
{
	const struct old_candidates *old = listing->old;
	struct {
		uint64_t next, previous;
	} link = { .previous = reader_word(listing->reader, head + sizeof(uint64_t)) };
	size_t old_count = 0;

	for (uint64_t from = head; link.previous != head && old_count < OLD_ONES_IN_A_ROW;) {
		uint64_t node = link.previous;
		uint64_t task = node - listing->asyncio->task_ring;

		if (listing->found->count >= ASYNCIO_MAX_TASKS ||
		    !reader_copy(listing->reader, node, &link, sizeof(link)) || link.next != from ||
		    !vector_push(listing->found, task))
			return false;
		old_count = old && old->includes(old->context, task) ? old_count + 1 : 0;
		from = node;
	}
	listing->has_skipped |= link.previous != head;
	return true;
}

static bool append_ring(struct listing *listing, uint64_t head)
{
	object_addresses *found = listing->found;
	size_t earlier = found->count;

	for (int i = 0; i < MAX_ATTEMPTS && found->count < ASYNCIO_MAX_TASKS; i++) {
		found->count = earlier;
		if (follow_ring(listing, head))
			return true;
	}
	return false;
}

/* Each thread has a ring, and the interpreter takes over those of threads that have ended. */
static bool append_rings(struct listing *listing)
{
	const struct python_asyncio *asyncio = listing->asyncio;
	struct object_reader *reader = listing->reader;
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	uint64_t thread = reader_word(reader, asyncio->interpreter + layout->interpreter_threads);
	bool is_whole = append_ring(listing, asyncio->interpreter + asyncio->interpreter_ring);

	for (int i = 0; thread && i < MAX_THREADS; i++) {
		is_whole &= append_ring(listing, thread + asyncio->thread_ring);
		thread = reader_word(reader, thread + layout->thread_next);
	}
	return is_whole && !thread;
}

static bool append_set(const struct listing *listing, uint64_t address, object_addresses *items)
{
	size_t earlier = items->count;
	size_t room = ASYNCIO_MAX_TASKS - MIN(earlier, ASYNCIO_MAX_TASKS);
	struct object set;

	for (int i = 0; i < MAX_ATTEMPTS; i++) {
		uint64_t total = 0;

		items->count = earlier;
		if (!object_load_as(listing->reader, address, OBJECT_SET, &set))
			continue;
		if (object_items(listing->reader, &set, room, items, &total) ||
		    (listing->is_for_sample && total &&
		     items->count - earlier >= total - total / TOLERATED_LOSS))
			return total <= room;
	}
	return false;
}

uint64_t asyncio_task_of(struct object_reader *reader, uint64_t candidate)
{
	const char *type = reader_is_from(reader, 10) ? "weakref.ReferenceType" : "weakref";
	struct object reference;

	if (!(candidate & IS_REFERENCE))
		return candidate;
	return object_load(reader, candidate - IS_REFERENCE, &reference) &&
			       object_is_builtin(&reference, type)
		       ? object_first_word(reader, &reference)
		       : 0;
}

static bool append_register(const struct listing *listing, const struct task_register *sets)
{
	AUTO_ADDRESSES object_addresses references = { 0 };
	bool is_whole = append_set(listing, sets->weak_tasks, &references);

	vector_for_each(reference, &references) {
		uint64_t candidate = *reference | IS_REFERENCE;

		if (!listing->is_for_sample)
			candidate = asyncio_task_of(listing->reader, candidate);
		if (candidate && !vector_push(listing->found, candidate))
			return false;
	}
	return (!sets->eager_tasks || append_set(listing, sets->eager_tasks, listing->found)) &&
	       is_whole;
}

static bool list(struct listing listing)
{
	const struct python_asyncio *asyncio = listing.asyncio;
	bool is_whole = append_register(&listing, &asyncio->registers[0]);

	if (asyncio->registers[1].weak_tasks)
		is_whole &= append_register(&listing, &asyncio->registers[1]);
	if (asyncio->task_ring)
		is_whole &= append_rings(&listing);
	return is_whole && !listing.has_skipped;
}

bool asyncio_list_tasks(struct object_reader *reader, const struct python_asyncio *asyncio,
			object_addresses *tasks)
{
	return list((struct listing){ reader, asyncio, .found = tasks });
}

bool asyncio_list_candidates(struct object_reader *reader, const struct python_asyncio *asyncio,
			     const struct old_candidates *old, object_addresses *candidates)
{
	return list((struct listing){ reader, asyncio, old, true, candidates, false });
}
