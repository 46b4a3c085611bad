#include "python/tasks/lineage.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/marker.h"
#include "python/tasks/greenlet_waiters.h"
#include "python/tasks/parent.h"
#include "python/tasks/task_object.h"
#include "python/tasks/waiters.h"

#define MAX_ATTEMPTS 4
#define MAX_GENERATIONS 32
#define MAX_JOINING_PLACES 4096
#define HASHED_SLOTS 4

/* One task at one moment. */
struct member {
	uint64_t address;
	enum task_kind kind;
	struct task_members members;
	struct await_chain chain;
	struct task_parent parent; /* only a greenlet has it here, since that can change */
	bool is_shared;            /* several greenlets wait for it */
	char *name;                /* it tells a task from the next one at the same address */
};

/* The task that was asked for comes first. */
struct family {
	struct lineage_reader *reader;
	const struct lineage_source *source;
	struct member members[MAX_GENERATIONS];
	size_t count;
	bool is_cut;
	size_t ends[MAX_GENERATIONS]; /* where the frames of each end */
	frame_list frames;
	bool waits_for_tasks;
	struct py_value *values;
	uint8_t value_count;
};

static void clear_member(struct member *member)
{
	await_chain_clear(&member->chain);
	free(TAKE(member->name));
}

static void find_greenlet_parent(struct object_reader *reader, struct member *member)
{
	AUTO_ADDRESSES object_addresses waiters = { 0 };

	greenlet_list_waiters(reader, member->address, &waiters);
	member->parent.task = waiters.count ? waiters.items[0] : 0;
	member->is_shared = waiters.count > 1;
}

static bool read_greenlet(const struct family *family, uint64_t address, struct member *member)
{
	struct object_reader *reader = family->reader->namer.reader;
	const struct greenlet_library *library = family->source->greenlets;

	*member = (struct member){ address, TASK_GREENLET, .members.coroutine = address };
	if (!greenlet_read(reader, library, address, family->reader->max_depth, &member->chain))
		return false;
	if (member->chain.state == AWAIT_SUSPENDED)
		find_greenlet_parent(reader, member);
	member->name = greenlet_name_of(reader, library, address) ?: strdup("");
	return member->name;
}

/* A member without a coroutine is no task, or has been freed. */
static bool read_task(const struct family *family, uint64_t address, struct member *member)
{
	struct object_reader *reader = family->reader->namer.reader;
	struct object object;

	*member = (struct member){ .address = address };
	if (!object_load(reader, address, &object) ||
	    (member->kind = task_kind_of(reader, &object)) == TASK_NONE)
		return false;
	member->members = task_members_of(reader, family->source->asyncio, address, member->kind);
	member->name = task_name_of(reader, family->source->asyncio, address, member->kind);

	struct await_start start = { address, member->members.coroutine, member->members.awaited,
				     family->reader->max_depth };
	return member->name && await_chain_read(reader, &start, &member->chain);
}

static bool read_member(const struct family *family, uint64_t address, struct member *member)
{
	return (family->source->greenlets ? read_greenlet : read_task)(family, address, member);
}

static bool has_held_still(const struct family *family, const struct member *before)
{
	struct member after;
	bool is_still = read_member(family, before->address, &after) &&
			before->members.awaited == after.members.awaited &&
			before->members.coroutine == after.members.coroutine &&
			before->parent.task == after.parent.task &&
			equals(before->name, after.name) &&
			await_chain_equals(&before->chain, &after.chain);

	clear_member(&after);
	return is_still;
}

/* For a member other than the first, it notes the place instead. */
static bool is_joining(const struct family *family, const struct member *member)
{
	const struct await_chain *chain = &member->chain;
	struct table *places = family->source->joining_places;

	if (!chain->links.count)
		return false;

	const struct await_link *last = &chain->links.items[chain->links.count - 1];
	uint64_t place[] = { last->code, (uint64_t)last->position };
	if (member != family->members && table_count(places) < MAX_JOINING_PLACES)
		return table_ensure(places, place, sizeof(place), 0);
	return table_find(places, place, sizeof(place));
}

/* A greenlet has no future to tell one wait from the next, but its variables mostly differ. */
static uint64_t hash_variables(struct object_reader *reader, const struct await_chain *chain)
{
	uint64_t hash = 0;

	vector_for_each(link, &chain->links) {
		uint64_t slots[HASHED_SLOTS];

		if (link->frame && reader_copy(reader, link->frame + reader->layout.frame_locals,
					       slots, sizeof(slots)))
			hash = XXH3_64bits_withSeed(slots, sizeof(slots), hash);
	}
	return hash;
}

static bool describe_next(struct family *family)
{
	struct chain_namer *namer = &family->reader->namer;
	const struct member *member = &family->members[family->count];
	struct python_task task = { .awaited = member->members.awaited,
				    .state = member->members.awaited ? PYTHON_TASK_WAITING
								     : PYTHON_TASK_READY };
	bool is_described = chain_namer_describe(namer, &member->chain, &task) &&
			    vector_append(&family->frames, task.frames.items, task.frames.count);

	if (is_described && member->kind == TASK_GREENLET) {
		bool joins = is_joining(family, member);

		family->waits_for_tasks |= joins && !family->count;
	} else if (is_described && !family->count) {
		family->waits_for_tasks = task_waits_for_tasks(namer->reader, &task);
	}
	if (is_described)
		family->ends[family->count++] = family->frames.count;
	vector_free(&task.frames);
	return is_described;
}

/* Tasks can wait for each other in a circle. */
static bool includes(const struct family *family, uint64_t address)
{
	for (size_t i = 0; i < family->count; i++) {
		if (family->members[i].address == address)
			return true;
	}
	return false;
}

/* False if one was caught moving. */
static bool add_parents(struct family *family)
{
	for (;;) {
		const struct member *child = &family->members[family->count - 1];
		struct task_parent parent =
			child->kind == TASK_GREENLET
				? child->parent
				: task_parent_of(family->reader->namer.reader, child->address);

		if (!parent.task || includes(family, parent.task))
			return true;
		family->is_cut = family->count == MAX_GENERATIONS ||
				 family->frames.count >= family->reader->max_depth;
		if (family->is_cut)
			return true;

		struct member *member = &family->members[family->count];
		if (!read_member(family, parent.task, member) ||
		    member->members.awaited != parent.awaited || !member->chain.links.count ||
		    !describe_next(family))
			return false;
	}
}

static bool is_hub(struct object_reader *reader, uint64_t address)
{
	struct object object;

	return object_load(reader, address, &object) && object_inherits(reader, &object, "Hub");
}

/* The label reader finds a task's waiters by itself, as it does for one that runs. Other threads
 * can change what the frames refer to, so it does without the cache. */
static void read_labels(struct family *family)
{
	const struct lineage_reader *reader = family->reader;
	bool is_task = family->members->kind != TASK_GREENLET;
	AUTO_ADDRESSES object_addresses frames = { 0 };

	for (size_t i = 0; i < family->count; i++) {
		const struct member *member = &family->members[i];

		for (size_t k = member->chain.links.count; k--;) {
			if (!vector_push(&frames, member->chain.links.items[k].frame))
				return;
		}
		if (is_task || member->is_shared)
			break;
	}

	struct python_label_source source = {
		.frame_addresses = frames.items,
		.frame_count = frames.count,
		.task = family->members->kind == TASK_IN_C ? family->members->address : 0,
	};
	struct python_runtime runtime = *reader->namer.reader->runtime;
	if (is_task)
		runtime.interpreter.asyncio = family->source->asyncio->running;
	family->value_count = python_read_labels(reader->labels, &runtime, &reader->cache->source,
						 &source, &family->values);
}

/* `is_thorough` is false for the last attempt, which makes do with the parents that held still. */
static enum lineage_outcome read_family(struct family *family, uint64_t address, bool is_thorough)
{
	struct object_reader *reader = family->reader->namer.reader;
	struct member *own = family->members;
	size_t still_count = 0;

	if (!read_member(family, address, own))
		return own->members.coroutine ? LINEAGE_MOVING : LINEAGE_GONE;

	enum await_state state = task_await_state(reader, family->source->asyncio, address,
						  own->kind, own->members, own->chain.state);
	if (state == AWAIT_RUNNING || state == AWAIT_FINISHED)
		return state == AWAIT_RUNNING ? LINEAGE_RUNNING : LINEAGE_GONE;
	/* gevent's hub is the loop, which waits for its turn whenever another greenlet runs. */
	if (own->kind == TASK_GREENLET && is_hub(reader, address))
		return LINEAGE_RUNNING;
	if (!describe_next(family) || (!add_parents(family) && is_thorough))
		return LINEAGE_MOVING;
	if (family->reader->labels)
		read_labels(family);
	lineage_reader_refresh(family->reader);
	while (still_count < family->count && has_held_still(family, &family->members[still_count]))
		still_count++;
	if (!still_count || (is_thorough && still_count < family->count))
		return LINEAGE_MOVING;
	if (still_count < family->count)
		family->value_count = 0;
	family->count = still_count;
	return LINEAGE_SUSPENDED;
}

static bool push_marker(frame_list *frames, unsigned int marker)
{
	return vector_push(frames, *marker_frame(marker));
}

static bool join(struct family *family, struct lineage *lineage)
{
	frame_list *frames = &lineage->frames;

	lineage->name = chain_namer_keep(&family->reader->namer, TAKE(family->members->name));
	lineage->wait = family->source->greenlets ? hash_variables(family->reader->namer.reader,
								   &family->members->chain)
						  : family->members->members.awaited;
	if (family->is_cut && !push_marker(frames, CAUSE_PYTHON_DEPTH))
		return false;
	for (size_t i = family->count; i--;) {
		size_t start = i ? family->ends[i - 1] : 0;

		if (!vector_append(frames, family->frames.items + start, family->ends[i] - start) ||
		    (i && !push_marker(frames, MARKER_TASK)))
			return false;
	}
	return lineage->name &&
	       (!family->waits_for_tasks || push_marker(frames, MARKER_OTHER_TASKS));
}

enum lineage_outcome lineage_read(struct lineage_reader *reader,
				  const struct lineage_source *source, uint64_t address,
				  struct lineage *lineage)
{
	enum lineage_outcome outcome = LINEAGE_MOVING;
	size_t earlier = lineage->frames.count;

	for (int i = 1; i <= MAX_ATTEMPTS && outcome == LINEAGE_MOVING; i++) {
		struct family family = { .reader = reader, .source = source };

		if (i > 1)
			lineage_reader_refresh(reader);
		outcome = read_family(&family, address, i < MAX_ATTEMPTS);
		if (outcome == LINEAGE_SUSPENDED && !join(&family, lineage)) {
			lineage->frames.count = earlier;
			outcome = LINEAGE_MOVING;
		}
		if (outcome == LINEAGE_SUSPENDED) {
			lineage->values = TAKE(family.values);
			lineage->value_count = family.value_count;
		}
		free(family.values);
		for (size_t k = 0; k < MAX_GENERATIONS; k++)
			clear_member(&family.members[k]);
		vector_free(&family.frames);
	}
	return outcome;
}
