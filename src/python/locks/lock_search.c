#include "python/locks/lock_search.h"

#include "base/clock.h"
#include "python/locks/claims.h"
#include "python/locks/references.h"
#include "python/locks/with_blocks.h"
#include "python/objects/object_text.h"

#define MAX_READS 4000000
#define TIME_NS (3 * NS_PER_SECOND)
#define MAX_MODULE_CHARACTERS 256
#define MAX_NAMING_FRAMES 4

/* Idle threads sleep at a few places. After this many at one, the others there are not read. */
#define IDLE_THREADS_READ 3

struct thread_frames {
	lock_frames frames;
	size_t moved_count; /* of the innermost, which are not those that will be shown */
	bool is_read;
};

struct search {
	struct lock_reader reader;
	struct python_walker *walker;
	struct lock_searcher *threads;
	struct thread_frames *stacks;
	size_t count;
	struct claims claims;
	struct table idle_places;
	const struct memory *uncached;
	struct table rereadings; /* by lock, whether its claim was there again */
};

static const struct thread_frames *frames_of(struct search *search, size_t index)
{
	struct object_reader *objects = &search->reader.objects;
	const struct lock_searcher *thread = &search->threads[index];
	struct thread_frames *stack = &search->stacks[index];
	struct python_walk walk;

	if (stack->is_read || !thread->thread.hint || !objects->reads_left)
		return stack;
	stack->is_read = true;
	python_walker_walk(search->walker, objects->runtime, objects->memory, &thread->thread,
			   &walk);

	size_t unchanged = python_walk_count_remaining(&walk, thread->shown, thread->shown_count);
	for (size_t i = 0; i < walk.stack.frame_count && objects->reads_left; i++) {
		struct lock_frame frame = { walk.frame_addresses[i],
					    lock_code_at(&search->reader, walk.code_addresses[i]),
					    walk.frames[i].position };

		lock_reader_charge(&search->reader, 1);
		if (!frame.address || !frame.code)
			continue;
		if (!vector_push(&stack->frames, frame))
			objects->reads_left = 0;
		else if (i + unchanged < walk.stack.frame_count)
			stack->moved_count++;
	}
	return stack;
}

static void find_awaited(struct search *search, size_t index)
{
	struct lock_searcher *thread = &search->threads[index];

	if (!thread->sleep.futex || !thread->shown_count)
		return;

	const uint64_t place[] = { thread->shown->code_id, (uint32_t)thread->shown->position };
	int *idle_count =
		table_ensure(&search->idle_places, place, sizeof(place), sizeof(*idle_count));
	if (!idle_count || *idle_count >= IDLE_THREADS_READ)
		return;

	const struct thread_frames *stack = frames_of(search, index);
	if (!stack->frames.count || stack->moved_count)
		return;
	thread->awaited = awaited_find(&search->reader, &thread->sleep, stack->frames.items);
	if (thread->awaited.kind == AWAITED_NOTICE)
		++*idle_count;
}

/* The standard library's own variables mean nothing to a user, so its caller is asked. */
static char *name_lock(struct search *search, size_t index)
{
	const struct awaited *awaited = &search->threads[index].awaited;
	const lock_frames *frames = &search->stacks[index].frames;

	if (awaited->module)
		return object_text(&search->reader.objects, awaited->module, MAX_MODULE_CHARACTERS);
	for (size_t i = 0; i < MIN(frames->count, MAX_NAMING_FRAMES); i++) {
		if (frames->items[i].code->home == HOME_OTHER)
			return references_name(&search->reader, &frames->items[i], awaited->lock);
	}
	return NULL;
}

/* A thread that runs frees its __exit__ as it leaves the block, and another's takes that address.
 * Pages that were cached at different times then show it with the other's lock. */
static bool reread_claim(struct search *search, const struct claim *claim, uint64_t lock)
{
	struct object_reader *objects = &search->reader.objects;
	const struct memory *cached = objects->memory;
	struct lock_frame frame = claim->frames->items[claim->frame];
	with_blocks blocks = { 0 };
	struct python_walk walk;
	bool is_there = false;

	objects->memory = search->uncached;
	python_walker_walk(search->walker, objects->runtime, objects->memory,
			   &search->threads[claim->thread].thread, &walk);
	for (size_t i = 0; i < walk.stack.frame_count; i++) {
		if (walk.frame_addresses[i] != frame.address ||
		    walk.code_addresses[i] != frame.code->object.address)
			continue;
		frame.position = walk.frames[i].position;
		with_blocks_read(&search->reader, &frame, &blocks);
		break;
	}
	objects->memory = cached;
	vector_for_each(block, &blocks)
		is_there |= block->lock == lock && block->depth == claim->depth;
	vector_free(&blocks);
	return is_there;
}

static bool claim_lasts(struct search *search, const struct claim *claim, uint64_t lock)
{
	bool *lasts = table_find(&search->rereadings, &lock, sizeof(lock));

	if (!lasts && search->reader.objects.reads_left &&
	    (lasts = table_add(&search->rereadings, &lock, sizeof(lock), sizeof(*lasts))))
		*lasts = reread_claim(search, claim, lock);
	return lasts && *lasts;
}

static void find_claim(struct search *search, struct lock_searcher *thread)
{
	struct object_reader *objects = &search->reader.objects;
	const struct awaited *awaited = &thread->awaited;
	const struct claim *claim = claims_find(&search->claims, awaited->lock);

	if (!claim || claim->frame < search->stacks[claim->thread].moved_count ||
	    !claim_lasts(search, claim, awaited->lock))
		return;

	const struct lock_searcher *claimant = &search->threads[claim->thread];
	if (awaited->is_anonymous &&
	    claims_are_certain(&search->claims, &search->reader, awaited->lock))
		thread->claimant = claimant;
	else if (!awaited->ident ||
		 awaited->ident !=
			 python_thread_ident(objects->memory, claimant->thread.thread_pointer))
		return;

	const struct lock_frame *frame = &claim->frames->items[claim->frame];
	uint64_t file = object_word(objects, &frame->code->object,
				    objects->runtime->interpreter.layout.code_file);
	thread->taken_line = with_block_line(&search->reader, frame, claim->depth);
	thread->taker_line = frame->code->first_line;
	if (thread->taken_line)
		thread->taken_file = object_text(objects, file, PY_MAX_FILE_CHARACTERS);
}

static void run(struct search *search)
{
	for (size_t i = 0; i < search->count; i++) {
		const struct awaited *awaited = &search->threads[i].awaited;

		find_awaited(search, i);
		if (awaited->kind == AWAITED_LOCK && (awaited->is_anonymous || awaited->ident) &&
		    !claims_want(&search->claims, awaited->lock))
			return;
	}
	for (size_t i = 0; table_count(&search->claims.locks) && i < search->count; i++)
		claims_survey(&search->claims, &search->reader, i, &frames_of(search, i)->frames,
			      search->threads[i].awaited.lock);
	for (size_t i = 0; i < search->count; i++) {
		if (search->threads[i].awaited.kind != AWAITED_LOCK)
			continue;
		find_claim(search, &search->threads[i]);
		search->threads[i].name = name_lock(search, i);
	}
}

void python_search_locks(const struct python_runtime *runtime, const struct memory *memory,
			 const struct memory *uncached, uint32_t max_frames,
			 struct lock_searcher *threads, size_t count)
{
	AUTO_FREE struct thread_frames *stacks = calloc(count, sizeof(*stacks));

	if (!stacks || !python_is_at_least(&runtime->version, 3, 8))
		return;

	struct search search = {
		.reader.objects = object_reader_of(runtime, memory, MAX_READS),
		.walker = python_walker_new(max_frames),
		.threads = threads,
		.stacks = stacks,
		.count = count,
		.uncached = uncached,
	};
	search.reader.objects.deadline = monotonic_ns() + TIME_NS;
	if (search.walker)
		run(&search);
	for (size_t i = 0; i < count; i++)
		vector_free(&stacks[i].frames);
	table_clear(&search.idle_places);
	table_clear(&search.rereadings);
	claims_clear(&search.claims);
	python_walker_free(search.walker);
	lock_reader_clear(&search.reader);
}
