#include "record/thread_time.h"

static bool is_same(const struct thread_sample *left, const struct thread_sample *right)
{
	return left->thread == right->thread && left->stack.id == right->stack.id &&
	       left->labels == right->labels && left->state == right->state &&
	       left->gil.holds == right->gil.holds && left->gil.waits == right->gil.waits;
}

/* One that there is no memory for only leaves its share to the others. */
void thread_time_add_sighting(struct thread_time *time, const struct thread_sample *where,
			      uint64_t ns, uint32_t waiter_count)
{
	size_t count = time->sightings.count;

	time->latest[time_kind_of(where->state)] = *where;
	time->thread = where->thread;
	if (!(count && is_same(&time->sightings.items[count - 1].where, where)) &&
	    !vector_push(&time->sightings, (struct charge){ .where = *where }))
		return;

	struct charge *sighting = &time->sightings.items[time->sightings.count - 1];
	sighting->ns += ns;
	sighting->waited_ns += where->gil.holds ? ns * waiter_count : 0;
}

static void pass_on(struct thread_time *time, struct charge *charge, const struct charge_sink *sink)
{
	time->split.owed[time_kind_of(charge->where.state)] -= (int64_t)charge->ns;
	charge->start = time->charged_until;
	time->charged_until += charge->ns;
	if (charge->ns)
		sink->on_charge(sink->context, charge);
}

/* A thread is preempted where it runs, and after a sleep it queues where it slept. */
static struct thread_sample stand_in(const struct thread_time *time, enum time_kind kind,
				     const struct charge_sink *sink)
{
	static const enum thread_state states[] = { THREAD_RUNNING, THREAD_RUNNABLE,
						    THREAD_SLEEPING };
	const struct thread_sample *latest = time->latest;
	struct thread_sample where = latest[kind];

	if (where.thread)
		return where;
	where = latest[TIME_RUNNING].thread ? latest[TIME_RUNNING] : latest[TIME_ASLEEP];
	if (kind != TIME_QUEUED || !where.thread)
		where = (struct thread_sample){ .thread = time->thread, .stack = sink->unknown };
	where.state = states[kind];
	return where;
}

void thread_time_settle(struct thread_time *time, bool is_final, const struct charge_sink *sink)
{
	uint64_t seen[TIME_KIND_COUNT] = { 0 };
	double scales[TIME_KIND_COUNT];

	vector_for_each(sighting, &time->sightings)
		seen[time_kind_of(sighting->where.state)] += sighting->ns;
	for (size_t kind = 0; kind < TIME_KIND_COUNT; kind++)
		scales[kind] = (double)MAX(time->split.owed[kind], 0) / (double)MAX(seen[kind], 1);

	vector_for_each(sighting, &time->sightings) {
		double scale = scales[time_kind_of(sighting->where.state)];

		sighting->ns = (uint64_t)((double)sighting->ns * scale);
		sighting->waited_ns = (uint64_t)((double)sighting->waited_ns * scale);
		pass_on(time, sighting, sink);
	}
	time->sightings.count = 0;

	for (enum time_kind kind = 0; is_final && kind < TIME_KIND_COUNT; kind++) {
		if (!seen[kind] && time->split.owed[kind] > 0)
			pass_on(time,
				&(struct charge){ .where = stand_in(time, kind, sink),
						  .ns = (uint64_t)time->split.owed[kind],
						  .is_undated = true },
				sink);
	}
	time->charged_until = MAX(time->charged_until, time->split.seen_at);
}

void thread_time_clear(struct thread_time *time)
{
	vector_free(&time->sightings);
}
