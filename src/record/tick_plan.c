#include "record/tick_plan.h"

#include "base/clock.h"

/* Ticks slow down so that they take at most one part in this many of a CPU. */
#define COST_RATIO 10

/* A busy machine makes many ticks a little late, and those are still a fair sample. */
#define PATIENCE_PERIODS 10
#define LEAST_PATIENCE_NS (100 * NS_PER_MS)

#define PHASES 16

/* A place in the period, from 0 to 1. Each part of the period comes once before any comes again. */
static double draw_phase(struct tick_plan *plan)
{
	int phase;

	if (plan->used_phases == (1U << PHASES) - 1)
		plan->used_phases = 0;
	do
		phase = rand_r(&plan->seed) % PHASES;
	while (plan->used_phases >> phase & 1);
	plan->used_phases |= 1U << phase;
	return (phase + rand_r(&plan->seed) / (RAND_MAX + 1.0)) / PHASES;
}

/* The wait is random, from half the mean to one and a half, so ticks cannot fall in step with any
 * rhythm. It is drawn by its place in the period, so they cover a beat of that length evenly. */
void tick_plan_next(struct tick_plan *plan, uint64_t ticked_at, uint64_t cost)
{
	uint64_t mean = MAX(plan->period_ns, COST_RATIO * MIN(cost, plan->last_cost));
	uint64_t earliest = ticked_at + mean / 2;
	uint64_t phase = (uint64_t)(draw_phase(plan) * (double)mean);

	plan->last_cost = cost;
	plan->mean_ns = mean;
	plan->due = earliest + (phase + mean - earliest % mean) % mean;
}

uint64_t tick_patience_ns(uint64_t period_ns)
{
	return MAX(PATIENCE_PERIODS * period_ns, LEAST_PATIENCE_NS);
}

bool tick_plan_is_gap(const struct tick_plan *plan, uint64_t interval)
{
	return interval > plan->mean_ns * 3 / 2 + tick_patience_ns(plan->period_ns);
}
