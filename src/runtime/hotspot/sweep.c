#include "runtime/hotspot/sweep.h"

#include "base/table.h"

/* Real code has a few thousand of each at most. */
#define MAX_STRETCHES (1 << 18)
#define MAX_ARRIVALS (1 << 16)

struct arrival_by_branch {
	uint32_t from;
	struct tracking tracking;
};

struct sweeping {
	const struct sweep_plan *plan;
	struct swept_code *swept;
	struct table arrivals; /* by the offset that is branched to */
	struct tracking tracking;
	bool is_reached;      /* by the instruction before */
	bool follows_call;    /* which may never return */
	uint32_t detour_from; /* the branch that led to this straight run; 0 if none did */
};

static bool is_entry(const struct sweep_plan *plan, uint32_t offset)
{
	for (size_t i = 0; i < ARRAY_SIZE(plan->entries); i++) {
		if (plan->entries[i] == offset)
			return true;
	}
	return false;
}

static void arrive_at(struct sweeping *sweeping, uint32_t offset)
{
	const struct sweep_plan *plan = sweeping->plan;
	struct arrival_by_branch *branch = table_find(&sweeping->arrivals, &offset, sizeof(offset));

	if (is_entry(plan, offset)) {
		sweeping->tracking = plan->at_entry;
	} else if (branch && sweeping->is_reached && !sweeping->follows_call) {
		tracking_join(&sweeping->tracking, &branch->tracking, offset);
		sweeping->detour_from = 0;
	} else if (branch) {
		sweeping->tracking = branch->tracking;
		sweeping->detour_from = branch->from;
	} else if (!sweeping->is_reached) {
		sweeping->tracking = plan->elsewhere;
	}
	if (branch)
		table_remove(&sweeping->arrivals, branch);
}

static bool note_shape(struct sweeping *sweeping, uint32_t offset)
{
	struct swept_code *swept = sweeping->swept;
	struct stretch next = { offset,
				tracking_shape(&sweeping->tracking, &sweeping->plan->facts) };

	return (swept->stretches.count &&
		memcmp(&swept->stretches.items[swept->stretches.count - 1].shape, &next.shape,
		       sizeof(next.shape)) == 0) ||
	       (swept->stretches.count < MAX_STRETCHES && vector_push(&swept->stretches, next));
}

static bool note_target(struct sweeping *sweeping, uint32_t offset, const struct machine_step *step)
{
	const struct sweep_plan *plan = sweeping->plan;
	uint64_t distance = step->target - plan->address;
	uint32_t target = (uint32_t)distance;

	if (distance < plan->start || distance >= plan->end)
		return true;
	if (target <= offset)
		return step->flow == FLOW_CALL ||
		       vector_push(&sweeping->swept->loops, (struct leap){ offset, target });

	struct tracking there = sweeping->tracking;
	if (step->flow == FLOW_CALL) {
		struct machine_step push = { .move_count = 1,
					     .moves = { { MOVE_SUM, REGISTER_SP, REGISTER_SP,
							  -CALL_PUSH_BYTES } } };

		tracking_apply(&there, &push, offset);
	}

	struct arrival_by_branch *known = table_find(&sweeping->arrivals, &target, sizeof(target));
	if (known) {
		tracking_join(&known->tracking, &there, target);
		return true;
	}
	if (table_count(&sweeping->arrivals) == MAX_ARRIVALS)
		return false;
	known = table_add(&sweeping->arrivals, &target, sizeof(target), sizeof(*known));
	if (known)
		*known =
			(struct arrival_by_branch){ step->flow == FLOW_BRANCH ? offset : 0, there };
	return known;
}

static bool note_flow(struct sweeping *sweeping, uint32_t offset, const struct machine_step *step)
{
	struct swept_code *swept = sweeping->swept;
	struct leap detour = { sweeping->detour_from, offset + step->length };

	sweeping->is_reached = step->flow != FLOW_JUMP;
	if (step->flow == FLOW_NEXT) {
		sweeping->follows_call &= !step->move_count && !step->spoiled;
		return true;
	}
	sweeping->follows_call = step->flow == FLOW_CALL;
	sweeping->detour_from = 0;
	if (step->flow == FLOW_CALL && (!vector_push(&swept->returns, detour.to) ||
					(detour.from && !vector_push(&swept->detours, detour))))
		return false;
	return note_target(sweeping, offset, step);
}

/* The offset of the next instruction. An entry is always at the start of one. */
static uint32_t advance(struct sweeping *sweeping, uint32_t offset, const struct machine_step *step)
{
	const struct sweep_plan *plan = sweeping->plan;
	uint32_t next = offset + step->length;

	if (step->flow == FLOW_JUMP && is_entry(plan, offset) && offset < plan->body)
		return MIN(plan->body, plan->end);
	for (size_t i = 0; i < ARRAY_SIZE(plan->entries); i++) {
		if (plan->entries[i] > offset)
			next = MIN(next, plan->entries[i]);
	}
	return next;
}

static bool sweep_instruction(struct sweeping *sweeping, uint32_t *offset)
{
	const struct sweep_plan *plan = sweeping->plan;
	struct machine_step step;

	arrive_at(sweeping, *offset);
	if (!note_shape(sweeping, *offset))
		return false;
	if (!machine_decode(plan->blob + *offset, plan->end - *offset, plan->address + *offset,
			    &step))
		step.flow = FLOW_JUMP;
	tracking_apply(&sweeping->tracking, &step, *offset);
	if (!note_flow(sweeping, *offset, &step))
		return false;

	uint32_t end = *offset + step.length;
	*offset = advance(sweeping, *offset, &step);
	if (*offset <= end)
		return true;
	sweeping->tracking = (struct tracking){ 0 };
	return note_shape(sweeping, end);
}

bool sweep(const struct sweep_plan *plan, struct swept_code *swept)
{
	struct sweeping sweeping = { .plan = plan, .swept = swept };
	bool has_memory = true;

	for (uint32_t offset = plan->start; has_memory && offset < plan->end;)
		has_memory = sweep_instruction(&sweeping, &offset);
	table_clear(&sweeping.arrivals);
	sweeping.tracking = (struct tracking){ 0 };
	return has_memory && note_shape(&sweeping, plan->end);
}

const struct frame_shape *swept_shape_at(const struct swept_code *swept, uint32_t offset)
{
	size_t count = vector_count_while(item, &swept->stretches, item->offset <= offset);

	return count ? &swept->stretches.items[count - 1].shape : NULL;
}

bool swept_is_return(const struct swept_code *swept, uint32_t offset)
{
	size_t count = vector_count_while(item, &swept->returns, *item <= offset);

	return count && swept->returns.items[count - 1] == offset;
}

size_t swept_bytes(const struct swept_code *swept)
{
	return swept->stretches.capacity * sizeof(struct stretch) +
	       swept->returns.capacity * sizeof(uint32_t) +
	       (swept->loops.capacity + swept->detours.capacity) * sizeof(struct leap);
}

void swept_clear(struct swept_code *swept)
{
	vector_free(&swept->stretches);
	vector_free(&swept->returns);
	vector_free(&swept->loops);
	vector_free(&swept->detours);
}
