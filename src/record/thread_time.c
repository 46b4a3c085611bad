#include "record/thread_time.h"

static bool is_same(const struct whereabouts *left, const struct whereabouts *right)
{
	return left->thread == right->thread && left->stack.id == right->stack.id &&
	       left->task == right->task && left->state == right->state &&
	       left->holds_gil == right->holds_gil && left->waits_for_gil == right->waits_for_gil;
}

/* One that there is no memory for only leaves its share to the others. */
void account_add_sighting(struct account *account, const struct whereabouts *where, uint64_t ns,
			  uint32_t waiter_count)
{
	size_t count = account->sightings.count;

	account->latest[time_kind_of(where->state)] = *where;
	account->thread = where->thread;
	if (!(count && is_same(&account->sightings.items[count - 1].where, where)) &&
	    !vector_push(&account->sightings, (struct charge){ .where = *where }))
		return;

	struct charge *sighting = &account->sightings.items[account->sightings.count - 1];
	sighting->ns += ns;
	sighting->waited_ns += where->holds_gil ? ns * waiter_count : 0;
}

static void pass_on(struct account *account, struct charge *charge, const struct charge_sink *sink)
{
	account->split.owed[time_kind_of(charge->where.state)] -= (int64_t)charge->ns;
	charge->start = account->charged_until;
	account->charged_until += charge->ns;
	if (charge->ns)
		sink->on_charge(sink->context, charge);
}

/* A thread is preempted where it runs, and after a sleep it queues where it slept. */
static struct whereabouts stand_in(const struct account *account, enum time_kind kind,
				   const struct charge_sink *sink)
{
	static const enum thread_state states[] = { THREAD_RUNNING, THREAD_RUNNABLE,
						    THREAD_SLEEPING };
	const struct whereabouts *latest = account->latest;
	struct whereabouts where = latest[kind];

	if (where.thread)
		return where;
	where = latest[TIME_RUNNING].thread ? latest[TIME_RUNNING] : latest[TIME_ASLEEP];
	if (kind != TIME_QUEUED || !where.thread)
		where = (struct whereabouts){ .thread = account->thread, .stack = sink->unknown };
	where.state = states[kind];
	return where;
}

void account_settle(struct account *account, bool is_final, const struct charge_sink *sink)
{
	uint64_t seen[TIME_KIND_COUNT] = { 0 };
	double scales[TIME_KIND_COUNT];

	vector_for_each(sighting, &account->sightings)
		seen[time_kind_of(sighting->where.state)] += sighting->ns;
	for (size_t kind = 0; kind < TIME_KIND_COUNT; kind++)
		scales[kind] =
			(double)MAX(account->split.owed[kind], 0) / (double)MAX(seen[kind], 1);

	vector_for_each(sighting, &account->sightings) {
		double scale = scales[time_kind_of(sighting->where.state)];

		sighting->ns = (uint64_t)((double)sighting->ns * scale);
		sighting->waited_ns = (uint64_t)((double)sighting->waited_ns * scale);
		pass_on(account, sighting, sink);
	}
	account->sightings.count = 0;

	for (enum time_kind kind = 0; is_final && kind < TIME_KIND_COUNT; kind++) {
		if (!seen[kind] && account->split.owed[kind] > 0)
			pass_on(account,
				&(struct charge){ .where = stand_in(account, kind, sink),
						  .ns = (uint64_t)account->split.owed[kind],
						  .is_undated = true },
				sink);
	}
	account->charged_until = MAX(account->charged_until, account->split.seen_at);
}

void account_clear(struct account *account)
{
	vector_free(&account->sightings);
}
