#include "python/tasks/lineage.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/marker.h"
#include "python/tasks/greenlet_waiters.h"
#include "python/tasks/parent.h"
#include "python/tasks/waiters.h"

#define MAX_ATTEMPTS 4
#define MAX_READS_FOR_ONE 50000
#define MAX_GENERATIONS 32
#define MAX_JOINING_PLACES 4096
#define HASHED_SLOTS 4

/* One task at one moment. */
struct member {
	struct task_pose pose;
	struct task_parent parent;
	char *name; /* it tells a task from the next one at the same address */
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
	bool lacks_parents; /* one was caught moving */
	enum lineage_outcome outcome;
	struct lineage_values values;
};

static void clear_member(struct member *member)
{
	await_chain_clear(&member->pose.chain);
	free(TAKE(member->name));
}

static struct task_parent greenlet_parent_of(struct object_reader *reader, uint64_t address)
{
	AUTO_ADDRESSES object_addresses waiters = { 0 };

	greenlet_list_waiters(reader, address, &waiters);
	return (struct task_parent){ waiters.count ? waiters.items[0] : 0,
				     .is_shared = waiters.count > 1 };
}

static bool read_member(const struct family *family, uint64_t address, struct member *member)
{
	struct object_reader *reader = family->reader->namer.reader;
	const struct task_libraries *libraries = &family->source->libraries;
	struct task_pose *pose = &member->pose;
	struct object object;

	*member = (struct member){ .pose = { address, .kind = TASK_GREENLET } };
	if (!libraries->greenlets && (!object_load(reader, address, &object) ||
				      (pose->kind = task_kind_of(reader, &object)) == TASK_NONE))
		return false;
	if (!task_pose_read(reader, libraries, family->reader->max_depth, pose))
		return false;
	member->name = task_pose_name(reader, libraries, pose);
	if (libraries->greenlets && !member->name)
		member->name = strdup("");
	if (pose->chain.links.count)
		member->parent = (libraries->greenlets ? greenlet_parent_of
						       : task_parent_of)(reader, address);
	return member->name;
}

/* The first reading may have gone by code that had been freed, and whose place other code took. */
static bool has_same_frames(const struct family *family, size_t index)
{
	size_t start = index ? family->ends[index - 1] : 0;
	struct python_task again = { 0 };
	bool is_same = chain_namer_describe(&family->reader->namer,
					    &family->members[index].pose.chain, &again) &&
		       again.frames.count == family->ends[index] - start;

	for (size_t i = 0; is_same && i < again.frames.count; i++) {
		const struct frame *first = &family->frames.items[start + i];
		const struct frame *second = &again.frames.items[i];

		/* The namer keeps each string once. */
		is_same = first->name == second->name && first->file == second->file &&
			  first->line == second->line;
	}
	vector_free(&again.frames);
	return is_same;
}

static bool has_held_still(const struct family *family, size_t index)
{
	const struct member *before = &family->members[index];
	struct member after = { 0 };
	bool is_still = has_same_frames(family, index) &&
			read_member(family, before->pose.address, &after) &&
			task_pose_equals(&before->pose, &after.pose) &&
			before->parent.task == after.parent.task &&
			equals(before->name, after.name);

	clear_member(&after);
	return is_still;
}

/* For a member other than the first, it notes the place instead. */
static bool is_joining(const struct family *family, const struct member *member)
{
	const struct await_chain *chain = &member->pose.chain;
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
	struct python_task task = { .awaited = member->pose.members.awaited,
				    .state = member->pose.members.awaited ? PYTHON_TASK_WAITING
									  : PYTHON_TASK_READY };
	bool is_described = chain_namer_describe(namer, &member->pose.chain, &task) &&
			    vector_append(&family->frames, task.frames.items, task.frames.count);

	if (is_described && member->pose.kind == TASK_GREENLET) {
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
		if (family->members[i].pose.address == address)
			return true;
	}
	return false;
}

/* False if one was caught moving. */
static bool add_parents(struct family *family)
{
	for (;;) {
		struct task_parent parent = family->members[family->count - 1].parent;

		if (!parent.task || includes(family, parent.task))
			return true;
		family->is_cut = family->count == MAX_GENERATIONS ||
				 family->frames.count >= family->reader->max_depth;
		if (family->is_cut)
			return true;

		struct member *member = &family->members[family->count];
		if (!read_member(family, parent.task, member) ||
		    member->pose.members.awaited != parent.awaited ||
		    !member->pose.chain.links.count || !describe_next(family))
			return false;
	}
}

/* Work that several wait for is no single one's, so it inherits nothing. */
static struct lineage_values read_values(const struct family *family)
{
	const struct lineage_reader *reader = family->reader;
	const struct object_reader *objects = reader->namer.reader;
	AUTO_ADDRESSES object_addresses frames = { 0 };
	struct lineage_values values = { 0 };

	if (!reader->labels || !vector_reserve(&frames, family->frames.count + 1) || !frames.items)
		return values;
	for (const struct member *each = family->members; each < family->members + family->count;
	     each++) {
		for (size_t i = each->pose.chain.links.count; i--;)
			frames.items[frames.count++] = each->pose.chain.links.items[i].frame;
		if (each->parent.is_shared)
			break;
	}

	struct python_label_source source = { reader->space, frames.items,
					      .frame_count = frames.count };
	values.count = python_read_labels(reader->labels, objects->runtime, objects->memory,
					  &source, &values.items);
	return values;
}

static bool values_equal(const struct py_value *left, const struct py_value *right)
{
	if (left->rule != right->rule || left->part != right->part ||
	    left->is_number != right->is_number)
		return false;
	if (left->is_number)
		return left->magnitude == right->magnitude &&
		       left->is_negative == right->is_negative;
	return left->text.size == right->text.size &&
	       memcmp(left->contents, right->contents,
		      MIN(left->text.size, sizeof(left->contents))) == 0;
}

/* A task can come back to the same place for another request. */
static bool have_values_held(const struct family *family)
{
	struct lineage_values after = read_values(family);
	bool are_equal = after.count == family->values.count;

	for (size_t i = 0; are_equal && i < after.count; i++)
		are_equal = values_equal(&family->values.items[i], &after.items[i]);
	free(after.items);
	return are_equal;
}

static bool is_hub(struct object_reader *reader, uint64_t address)
{
	struct object object;

	return object_load(reader, address, &object) && object_inherits(reader, &object, "Hub");
}

static enum lineage_outcome read_family(struct family *family, uint64_t address)
{
	struct object_reader *reader = family->reader->namer.reader;
	struct member *own = family->members;

	if (!read_member(family, address, own))
		return own->pose.members.coroutine ? LINEAGE_MOVING : LINEAGE_GONE;

	enum await_state state = task_pose_state(reader, &family->source->libraries, &own->pose);
	if (state == AWAIT_RUNNING || state == AWAIT_FINISHED)
		return state == AWAIT_RUNNING ? LINEAGE_RUNNING : LINEAGE_GONE;
	/* gevent's hub is the loop, which waits for its turn whenever another greenlet runs. */
	if (own->pose.kind == TASK_GREENLET && is_hub(reader, address))
		return LINEAGE_RUNNING;
	if (!describe_next(family))
		return LINEAGE_MOVING;
	family->lacks_parents = !add_parents(family);
	family->values = read_values(family);
	return LINEAGE_SUSPENDED;
}

/* Unless it `is_thorough`, it makes do with the parents that held still, and without labels. */
static bool confirm(struct family *family, bool is_thorough)
{
	size_t still_count = 0;

	while (still_count < family->count && has_held_still(family, still_count))
		still_count++;

	bool is_whole = still_count == family->count && have_values_held(family);
	family->values.count = is_whole ? family->values.count : 0;
	family->count = still_count;
	return is_thorough ? is_whole && !family->lacks_parents : still_count > 0;
}

static bool push_marker(frame_list *frames, unsigned int marker)
{
	return vector_push(frames, *marker_frame(marker));
}

static bool join(struct family *family, struct lineage *lineage)
{
	frame_list *frames = &lineage->frames;

	lineage->name = chain_namer_keep(&family->reader->namer, TAKE(family->members->name));
	lineage->wait =
		family->source->libraries.greenlets
			? hash_variables(family->reader->namer.reader, &family->members->pose.chain)
			: family->members->pose.members.awaited;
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

struct family *lineage_begin(struct lineage_reader *reader, const struct lineage_source *source,
			     uint64_t address)
{
	struct family *family = calloc(1, sizeof(*family));

	if (!family)
		return NULL;
	family->reader = reader;
	family->source = source;
	reader->namer.reader->reads_left = MAX_READS_FOR_ONE;
	family->outcome = read_family(family, address);
	return family;
}

/* Frees the family. */
static enum lineage_outcome conclude(struct family *family, bool is_thorough,
				     struct lineage *lineage)
{
	enum lineage_outcome outcome = family->outcome;
	size_t earlier = lineage->frames.count;

	family->reader->namer.reader->reads_left = MAX_READS_FOR_ONE;
	if (outcome == LINEAGE_SUSPENDED &&
	    !(confirm(family, is_thorough) && join(family, lineage))) {
		lineage->frames.count = earlier;
		outcome = LINEAGE_MOVING;
	}
	if (outcome == LINEAGE_SUSPENDED)
		lineage->values = family->values;
	else
		free(family->values.items);
	for (size_t i = 0; i < MAX_GENERATIONS; i++)
		clear_member(&family->members[i]);
	vector_free(&family->frames);
	free(family);
	return outcome;
}

enum lineage_outcome lineage_finish(struct family *family, struct lineage *lineage)
{
	for (int attempt = 1; family; attempt++) {
		struct lineage_reader *reader = family->reader;
		const struct lineage_source *source = family->source;
		uint64_t address = family->members->pose.address;
		enum lineage_outcome outcome = conclude(family, attempt < MAX_ATTEMPTS, lineage);

		if (outcome != LINEAGE_MOVING || attempt == MAX_ATTEMPTS)
			return outcome;
		lineage_reader_refresh(reader);
		family = lineage_begin(reader, source, address);
		lineage_reader_refresh(reader);
	}
	return LINEAGE_MOVING;
}
