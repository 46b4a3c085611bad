#include "python/tasks/task_list.h"

#define MAX_THREADS 32768
#define MAX_ATTEMPTS 5
#define OLD_ONES_IN_A_ROW 32
#define SLOTS_PER_READ 4096
#define MAX_SLOTS (1 << 22)
#define HASH_SHIFT 4
/* A task and its weak reference come from one allocator, so their addresses differ only in these.
 */
#define REGION_BITS 40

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
		uint64_t total;

		items->count = earlier;
		if (object_load_as(listing->reader, address, OBJECT_SET, &set) &&
		    object_items(listing->reader, &set, room, items, &total))
			return total <= room;
	}
	return false;
}

/* False without memory. */
static bool append_referent(const struct listing *listing, uint64_t address)
{
	struct object_reader *reader = listing->reader;
	const char *type = reader_is_from(reader, 10) ? "weakref.ReferenceType" : "weakref";
	struct object reference;

	return !object_load(reader, address, &reference) || !object_is_builtin(&reference, type) ||
	       vector_push(listing->found, object_first_word(reader, &reference));
}

static bool append_referents(const struct listing *listing, uint64_t address)
{
	AUTO_ADDRESSES object_addresses references = { 0 };
	bool is_whole = append_set(listing, address, &references);

	vector_for_each(reference, &references) {
		if (!append_referent(listing, *reference))
			return false;
	}
	return is_whole;
}

struct set_slot {
	uint64_t key;
	uint64_t hash; /* all ones if the key has been removed */
};

/* A weak reference has the hash of its task, which is its address shifted by four bits, unless its
 * class says otherwise. So the set's own table mostly gives the tasks. */
static bool append_slot(const struct listing *listing, const struct set_slot *slot)
{
	bool is_address = slot->hash >> (REGION_BITS - HASH_SHIFT) == slot->key >> REGION_BITS &&
			  slot->hash >= PAGE_BYTES;

	if (!slot->key || slot->hash == UINT64_MAX)
		return true;
	if (listing->found->count >= ASYNCIO_MAX_TASKS)
		return false;
	return is_address ? vector_push(listing->found, slot->hash << HASH_SHIFT)
			  : append_referent(listing, slot->key);
}

static bool append_by_hashes(const struct listing *listing, uint64_t address)
{
	struct object_reader *reader = listing->reader;
	AUTO_FREE struct set_slot *slots = malloc(SLOTS_PER_READ * sizeof(*slots));
	struct object set;

	if (!slots || !object_load_as(reader, address, OBJECT_SET, &set))
		return false;

	uint64_t slot_count = object_word(reader, &set, reader->layout.set_mask) + 1;
	uint64_t table = object_word(reader, &set, reader->layout.set_table);
	for (uint64_t first = 0; first < MIN(slot_count, MAX_SLOTS); first += SLOTS_PER_READ) {
		size_t count = MIN(slot_count - first, SLOTS_PER_READ);

		if (!reader_copy(reader, table + first * sizeof(*slots), slots,
				 count * sizeof(*slots)))
			return false;
		for (size_t i = 0; i < count; i++) {
			if (!append_slot(listing, &slots[i]))
				return false;
		}
	}
	/* The table may have been given up for a larger one meanwhile. */
	return reader_word(reader, address + reader->layout.set_table) == table;
}

static bool append_register(const struct listing *listing, const struct task_register *sets)
{
	bool is_whole = (listing->is_for_sample ? append_by_hashes
						: append_referents)(listing, sets->weak_tasks);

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
