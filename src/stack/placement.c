#include "stack/placement.h"

/* Before it links its frame in, and after it has taken it out, the evaluator calls at most a leaf
 * function. One that lies further out than this is therefore running a managed frame. */
#define UNLINKED_EVALUATOR_DEPTH 1

static const struct site *native_site(const struct placement *placement, size_t index)
{
	return sites_get(placement->sites, placement->native_sites[index]);
}

size_t placement_next_evaluator(const struct placement *placement, size_t start)
{
	while (start < placement->native_count &&
	       native_site(placement, start)->role != CODE_EVALUATOR)
		start++;
	return MIN(start, placement->native_count);
}

static void place_next(struct placement *placement, size_t holder)
{
	placement->runs[placement->placed_count++].holder = (uint32_t)holder;
}

/* A greenlet, or its like, begins on the C stack of whoever first switched to it. What lies beyond
 * its own start-up code is left over from then, or belongs to another greenlet. */
static void cut_at_switched_stack(struct placement *placement, size_t start)
{
	for (size_t i = start; i < placement->native_count; i++) {
		if (native_site(placement, i)->switches_stacks) {
			placement->native_count = i + 1;
			placement->native_cause = CAUSE_NONE;
		}
	}
}

static size_t find_holder(const struct placement *placement, uint64_t anchor)
{
	size_t index = placement_first_free(placement);

	if (!anchor)
		return placement_next_evaluator(placement, index);
	while (index < placement->native_count && (anchor < placement->natives[index].stack_low ||
						   anchor >= placement->natives[index].stack_high))
		index++;
	return index;
}

static void place_by_address(struct placement *placement)
{
	while (placement->placed_count < placement->run_count) {
		size_t holder =
			find_holder(placement, placement->runs[placement->placed_count].anchor);

		if (holder == placement->native_count)
			return;
		place_next(placement, holder);
	}
	if (placement->managed_is_whole)
		cut_at_switched_stack(placement, placement_first_free(placement));
}

/* The native frame after `count` calls of the evaluator; past the end if there are fewer. */
static size_t skip_evaluators(const struct placement *placement, size_t count)
{
	size_t index = 0;

	while (count-- > 0 && index <= placement->native_count)
		index = placement_next_evaluator(placement, index) + 1;
	return index;
}

static bool has_evaluators(const struct placement *placement, size_t count)
{
	return skip_evaluators(placement, count) <= placement->native_count;
}

/* Whether the same frames lie between this evaluator and the next as between that and the one
 * after. The call sites inside the evaluators themselves may differ. */
static bool repeats_after(const struct placement *placement, size_t first)
{
	size_t second = placement_next_evaluator(placement, first + 1);
	size_t third = placement_next_evaluator(placement, second + 1);

	return third < placement->native_count && third - second == second - first &&
	       memcmp(placement->native_sites + first + 1, placement->native_sites + second + 1,
		      (second - first - 1) * sizeof(site_id)) == 0;
}

/* With `is_unsure` the innermost evaluator may have no frame, which would move every run out by
 * one. Runs are then placed only as far as that would make no difference. */
static void pair_outwards(struct placement *placement, size_t start, bool is_unsure)
{
	size_t holder = placement_next_evaluator(placement, start);

	while (placement->placed_count < placement->run_count && holder < placement->native_count) {
		if (is_unsure && !repeats_after(placement, holder))
			return;
		place_next(placement, holder);
		holder = placement_next_evaluator(placement, holder + 1);
	}
}

static void place_in_order(struct placement *placement)
{
	size_t runs = placement->run_count;
	size_t first = placement_next_evaluator(placement, 0);
	bool may_be_unlinked = first <= UNLINKED_EVALUATOR_DEPTH;

	if (placement->managed_is_whole)
		cut_at_switched_stack(placement, skip_evaluators(placement, runs));

	bool can_count = placement->managed_is_whole && !placement->native_cause;
	if (can_count && !has_evaluators(placement, runs))
		return;
	if (can_count && !has_evaluators(placement, runs + 1))
		pair_outwards(placement, 0, false);
	else if (!placement->has_extents)
		return; /* a walk by frame pointers can skip an evaluator unnoticed */
	else if (can_count && may_be_unlinked && !placement->may_have_host &&
		 !has_evaluators(placement, runs + 2))
		pair_outwards(placement, first + 1, false);
	else
		pair_outwards(placement, 0, may_be_unlinked);
}

void placement_solve(struct placement *placement)
{
	placement->placed_count = 0;
	if (placement->has_extents && placement->has_anchors)
		place_by_address(placement);
	else
		place_in_order(placement);
}

/* Inlining hides which call of the thrower linked in which frame, so the innermost call holds them
 * all. That is true to the order only if nothing but the runtime's own code lies between the calls.
 */
bool placement_find_thrower(const struct placement *placement, size_t end, size_t *holder)
{
	size_t first = placement_first_free(placement);

	while (first < end && native_site(placement, first)->role != CODE_THROWER)
		first++;
	*holder = first;
	/* A generator that yields looks linked in for a few instructions of the evaluator. */
	if (first == end)
		return !placement->placed_count && end <= UNLINKED_EVALUATOR_DEPTH &&
		       end < placement->native_count;

	const struct module *runtime = placement->natives[first].place.module;
	bool has_left_runtime = false;
	for (size_t i = first; i < end; i++) {
		if (has_left_runtime && native_site(placement, i)->role == CODE_THROWER)
			return false;
		has_left_runtime |= placement->natives[i].place.module != runtime;
	}
	return true;
}
