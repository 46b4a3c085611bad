#include "python/locks/claims.h"

#include "python/locks/lock_object.h"
#include "python/locks/references.h"
#include "python/locks/with_blocks.h"

struct lock_use {
	struct claim first;
	size_t claim_count;
	bool has_rival;         /* another thread claims it too */
	bool is_handled_freely; /* a frame may have acquired or released it without a block */
	bool is_judged;
	bool is_certain;
};

static struct lock_use *use_of(const struct claims *claims, uint64_t lock)
{
	return table_find(&claims->locks, &lock, sizeof(lock));
}

bool claims_want(struct claims *claims, uint64_t lock)
{
	return table_ensure(&claims->locks, &lock, sizeof(lock), sizeof(struct lock_use));
}

/* Condition.wait() gives the lock up, whichever block has taken it. */
static uint64_t lock_given_up(struct lock_reader *reader, const lock_frames *frames)
{
	vector_for_each(frame, frames) {
		if (lock_frame_is(reader, frame, HOME_THREADING, "wait"))
			return lock_unwrap(&reader->objects, lock_frame_self(reader, frame));
	}
	return 0;
}

static void note_blocks(struct claims *claims, struct lock_reader *reader, struct claim claim,
			uint64_t given_up)
{
	with_blocks blocks = { 0 };

	with_blocks_read(reader, &claim.frames->items[claim.frame], &blocks);
	vector_for_each(block, &blocks) {
		struct lock_use *use = block->lock == given_up ? NULL : use_of(claims, block->lock);

		if (!use)
			continue;
		claim.depth = block->depth;
		if (!use->claim_count++)
			use->first = claim;
		use->has_rival |= use->first.thread != claim.thread;
	}
	vector_free(&blocks);
}

/* A thread that waits for a lock may well name acquire(), and does not hold it for that. */
static void note_calls(struct claims *claims, struct lock_reader *reader, size_t thread,
		       const struct lock_frame *frame, uint64_t awaited)
{
	const struct lock_code *code = frame->code;
	references all = { 0 };

	if (code->home != HOME_OTHER || !(code->names_acquire || code->names_release))
		return;
	references_read(reader, frame, &all);
	vector_for_each(reference, &all) {
		struct lock_use *use = use_of(claims, reference->target);

		if (!use)
			continue;
		if (use->claim_count && use->first.thread == thread)
			use->is_handled_freely |= code->names_release;
		else if (reference->target != awaited || code->releases_first)
			use->is_handled_freely = true;
	}
	vector_free(&all);
}

void claims_survey(struct claims *claims, struct lock_reader *reader, size_t thread,
		   const lock_frames *frames, uint64_t awaited)
{
	uint64_t given_up = lock_given_up(reader, frames);

	for (size_t i = frames->count; i--;) {
		note_blocks(claims, reader, (struct claim){ thread, frames, i, 0 }, given_up);
		note_calls(claims, reader, thread, &frames->items[i], awaited);
	}
}

const struct claim *claims_find(const struct claims *claims, uint64_t lock)
{
	const struct lock_use *use = use_of(claims, lock);

	return use && use->claim_count && !use->has_rival ? &use->first : NULL;
}

/* The frames from the claim inwards have all run since the lock was taken. */
static bool may_have_released(struct claims *claims, struct lock_reader *reader,
			      const struct claim *claim, uint64_t lock)
{
	for (size_t i = 0; i <= claim->frame; i++) {
		const struct lock_frame *frame = &claim->frames->items[i];

		if (frame->code->home == HOME_OTHER &&
		    ((i == claim->frame && frame->code->releases_first) ||
		     releasers_threaten(&claims->releasers, reader, frame, lock,
					i == claim->frame)))
			return true;
	}
	return false;
}

bool claims_are_certain(struct claims *claims, struct lock_reader *reader, uint64_t lock)
{
	struct lock_use *use = use_of(claims, lock);

	if (!use || use->has_rival)
		return false;
	/* The import lock is recursive, and only its owner can release it. */
	if (lock == GLOBAL_IMPORT_LOCK)
		return use->claim_count;
	if (!use->is_judged)
		use->is_certain = use->claim_count == 1 && !use->is_handled_freely &&
				  !may_have_released(claims, reader, &use->first, lock) &&
				  reader->objects.reads_left;
	use->is_judged = true;
	return use->is_certain;
}

void claims_clear(struct claims *claims)
{
	releasers_clear(&claims->releasers);
	table_clear(&claims->locks);
}
