#include "record/gil_holds.h"

/* One process's GIL. */
struct current {
	struct sighting last; /* with the GIL; zeroed once that thread is seen without it */
	uint64_t start;
	/* A hold's ends are often in other code than its bulk. `later` is taken whenever its length
	 * has doubled, so the one before that is from well inside it. */
	struct thread_sample inside;
	struct thread_sample later;
	uint64_t later_at;

	/* A thread that waits goes on waiting until the count of switches changes. */
	uint64_t awaited_switches;
	uint64_t awaited_since;
};

static bool is_of_holder(const struct current *current, const struct sighting *sighting)
{
	const struct thread *holder = current->last.where.thread;

	return holder && holder->tid == sighting->where.thread->tid;
}

static bool is_asleep(const struct sighting *sighting)
{
	return time_kind_of(sighting->where.state) == TIME_ASLEEP;
}

/* The earliest time from which the GIL is known to have been held, up to this sighting. */
static uint64_t held_since(const struct current *current, const struct sighting *next,
			   uint64_t patience_ns)
{
	const struct sighting *last = &current->last;
	const struct gil_facts *gil = &next->where.gil;
	bool has_no_new_sleep =
		is_of_holder(current, next) && gil->sleeps == last->where.gil.sleeps;
	bool is_unswitched = is_of_holder(current, next) && gil->switches &&
			     gil->switches == last->where.gil.switches;
	bool is_awaited = gil->switches && gil->switches == current->awaited_switches;
	uint64_t since = is_awaited ? MIN(current->awaited_since, next->time) : next->time;

	if (has_no_new_sleep && is_asleep(last) && is_asleep(next))
		return current->start;
	if (is_unswitched &&
	    (since <= last->time || (has_no_new_sleep && next->time <= last->time + patience_ns)))
		return MIN(current->start, since);
	return since;
}

static void follow(struct gil_holds *holds, struct current *current,
		   const struct sighting *sighting, uint64_t patience_ns)
{
	uint64_t time = sighting->time;
	uint64_t since = held_since(current, sighting, patience_ns);

	if (!is_of_holder(current, sighting) || since > current->last.time)
		current->later_at = 0;
	current->start = since;
	current->last = *sighting;
	if (time + since >= 2 * current->later_at) {
		current->inside = current->later_at >= since ? current->later : sighting->where;
		current->later = sighting->where;
		current->later_at = time;
	}
	if (time > since + holds->longest.ns)
		holds->longest = (struct gil_hold){ current->inside, time - since };
}

void gil_holds_add(struct gil_holds *holds, const struct sighting *sighting, uint64_t patience_ns)
{
	const struct gil_facts *gil = &sighting->where.gil;
	uint64_t space = sighting->where.thread->space;
	struct current *current =
		gil->holds || gil->waits
			? table_ensure(&holds->current, &space, sizeof(space), sizeof(*current))
			: table_find(&holds->current, &space, sizeof(space));

	if (!current)
		return;
	if (gil->waits && gil->switches > current->awaited_switches) {
		current->awaited_switches = gil->switches;
		current->awaited_since = sighting->time;
	}
	if (gil->holds && sighting->time >= current->last.time)
		follow(holds, current, sighting, patience_ns);
	else if (!gil->holds && is_of_holder(current, sighting))
		current->last = (struct sighting){ 0 };
}

void gil_holds_clear(struct gil_holds *holds)
{
	table_clear(&holds->current);
	holds->longest = (struct gil_hold){ 0 };
}
