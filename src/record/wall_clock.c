#include "record/wall_clock.h"

#include "base/clock.h"
#include "collect/thread_reader.h"

/* Enough that scaling them does not favour any. */
#define SIGHTINGS_PER_SETTLEMENT 128

/* Ticks slow down so that they take at most one part in this many of a CPU. */
#define TICK_COST_RATIO 10

#define MAX_REREADINGS 3

/* A longer wait between ticks is a stall, which says nothing of a thread that ended in it. */
#define MAX_TAIL_INTERVALS 4

struct hold {
	uint64_t start;
	uint64_t switches;         /* of the GIL; 0 if no waiter has told */
	uint64_t switches_seen_at; /* first */
	/* Its ends are often in other code than its bulk. `later` is taken whenever its length has
	 * doubled, so the one before that is from well inside it. */
	struct thread_sample inside;
	struct thread_sample later;
	uint64_t later_at;
};

struct entry {
	struct thread_time time;
	bool is_open;         /* a tick has seen it */
	uint64_t tick;        /* the last that did */
	uint64_t interval;    /* between that and the one before */
	uint64_t unticked_ns; /* the weight of its samples since then */
	uint64_t head_ns; /* from its birth to its first tick; 0 if it is older than the clock */
	uint64_t space;

	struct thread_sample resting; /* while it has not run since it was read */
	struct thread_status rested_as;
	bool needs_reading;
	uint8_t rereading_count;

	bool has_slept;   /* between the last two ticks */
	struct hold hold; /* zeroed unless it was last seen with the GIL */
};

/* One process's GIL. */
struct contention {
	uint32_t waiter_count;
	uint64_t switches;          /* as its waiters tell at this tick; 0 if none does */
	const struct entry *holder; /* the last that was seen; only compared */
};

struct wall_clock {
	struct collector *collector;
	struct process_source *source;
	struct thread_reader reader;
	struct charge_sink sink;
	void (*on_sighting)(void *context, const struct thread_sample *where);
	uint64_t period_ns;
	uint64_t started_at;
	uint32_t skipped_pid;
	struct table entries;     /* by thread id */
	struct table contentions; /* by space */
	struct gil_hold longest_hold;

	uint64_t tick;
	uint64_t ticked_at;
	uint64_t tick_due;
	uint64_t mean_interval;
	uint64_t last_tick_cost;
	unsigned int jitter_seed;
	bool is_retrying;
	bool wants_retry;
};

struct wall_clock *wall_clock_new(struct collector *collector, enum frame_selection selection,
				  uint64_t period_ns, const struct wall_clock_sink *sink)
{
	AUTO_FREE struct wall_clock *clock = calloc(1, sizeof(*clock));

	if (!clock ||
	    !stacks_add_marker(collector_stacks(collector), CAUSE_NONE, &clock->sink.unknown))
		return NULL;
	clock->collector = clock->reader.collector = collector;
	clock->source = collector_source(collector);
	clock->reader.selection = selection;
	clock->on_sighting = sink->on_sighting;
	clock->sink.on_charge = sink->on_charge;
	clock->sink.context = sink->context;
	clock->period_ns = period_ns;
	clock->started_at = collector_now(collector);
	clock->jitter_seed = (unsigned int)clock->started_at;
	/* The threads that do the reading cannot be read. */
	clock->skipped_pid = collector_scope(collector) ? (uint32_t)getpid() : 0;
	clock->source->unsettle_threads(clock->source);
	return TAKE(clock);
}

void wall_clock_free(struct wall_clock *clock)
{
	if (!clock)
		return;
	table_for_each(struct entry, entry, &clock->entries)
		thread_time_clear(&entry->time);
	table_clear(&clock->entries);
	table_clear(&clock->contentions);
	thread_reader_clear(&clock->reader);
	free(clock);
}

static struct entry *entry_of(struct wall_clock *clock, uint32_t tid)
{
	return table_ensure(&clock->entries, &tid, sizeof(tid), sizeof(struct entry));
}

static struct contention *contention_of(struct wall_clock *clock, uint64_t space)
{
	return table_ensure(&clock->contentions, &space, sizeof(space), sizeof(struct contention));
}

static void follow_hold(struct wall_clock *clock, struct entry *entry,
			struct contention *contention, const struct thread_sample *where,
			uint64_t time)
{
	struct hold *hold = &entry->hold;

	if (!hold->start || contention->holder != entry)
		*hold = (struct hold){ .start = time };
	contention->holder = entry;
	if (time + hold->start >= 2 * hold->later_at) {
		hold->inside = hold->later_at >= hold->start ? hold->later : *where;
		hold->later = *where;
		hold->later_at = time;
	}
	if (time > hold->start + clock->longest_hold.ns)
		clock->longest_hold = (struct gil_hold){ hold->inside, time - hold->start };
}

static void add_sighting(struct wall_clock *clock, struct entry *entry,
			 const struct thread_sample *where, uint64_t time, uint64_t ns)
{
	struct contention *contention =
		where->gil.holds ? contention_of(clock, entry->space) : NULL;

	if (contention)
		follow_hold(clock, entry, contention, where, time);
	else
		entry->hold = (struct hold){ 0 };
	clock->on_sighting(clock->sink.context, where);
	thread_time_add_sighting(&entry->time, where, ns,
				 contention ? contention->waiter_count : 0);
}

void wall_clock_add_sample(struct wall_clock *clock, const struct observation *observation)
{
	const struct sample_record *head = observation->sample->head;
	struct thread_sample where = thread_sample_of(observation, THREAD_RUNNING);
	bool counts = head->time >= clock->started_at && head->pid != clock->skipped_pid;
	struct entry *entry = counts ? entry_of(clock, head->tid) : NULL;

	if (!entry)
		return;
	if (!entry->is_open && !entry->unticked_ns) {
		entry->time.charged_until = head->time;
		entry->tick = clock->tick;
	}
	entry->space = head->space;
	entry->unticked_ns += clock->period_ns;
	add_sighting(clock, entry, &where, head->time, clock->period_ns);
}

/* A thread that only ticks have seen, and always on a CPU, has no stack but still has labels. */
static void settle_fully(struct wall_clock *clock, struct entry *entry)
{
	struct thread_time *time = &entry->time;

	if (!time->thread && entry->is_open)
		time->thread = collector_thread_of(clock->collector, &time->split.last);
	thread_time_settle(time, true, &clock->sink);
}

/* Nothing has been charged, and the last tick that saw it was its first. */
static bool was_met_once(const struct entry *entry)
{
	return entry->head_ns &&
	       entry->time.charged_until + entry->head_ns == entry->time.split.seen_at;
}

/* Estimates the waiting of a thread that has gone. Rounding its life up to whole ticks makes up for
 * the short-lived threads that no tick met. Late ticks meet fewer of them, so the interval is the
 * one that was, not the one that was planned. */
static void add_last_wait(const struct wall_clock *clock, struct entry *entry)
{
	struct time_split *split = &entry->time.split;
	enum time_kind kind = time_kind_of(split->last.state);
	uint64_t interval = MIN(clock->reader.scanned_at - split->seen_at,
				MAX_TAIL_INTERVALS * clock->mean_interval);
	uint64_t tail = entry->head_ns ? interval - MIN(entry->head_ns, interval) : interval / 2;

	if (tail && was_met_once(entry)) {
		/* Its counters cover only its start, so they overrate the wait for a CPU. */
		split->owed[TIME_QUEUED] = split->owed[TIME_ASLEEP] = 0;
		tail = interval;
	}
	if (kind != TIME_RUNNING)
		split->owed[kind] += (int64_t)(tail - MIN(tail, entry->unticked_ns));
}

/* No counter will say how long it ran since the last tick, so its samples have to. */
static void close_entry(struct wall_clock *clock, struct entry *entry)
{
	if (entry->is_open)
		add_last_wait(clock, entry);
	entry->time.split.owed[TIME_RUNNING] += (int64_t)entry->unticked_ns;
	settle_fully(clock, entry);
	thread_time_clear(&entry->time);
	*entry = (struct entry){ 0 };
}

static void advance(struct wall_clock *clock, struct entry *entry,
		    const struct thread_status *status)
{
	struct time_split *split = &entry->time.split;
	uint64_t now = clock->reader.scanned_at;

	if (entry->is_open && split->last.started_at != status->started_at)
		close_entry(clock, entry); /* the id has gone to another thread */
	if (!entry->is_open) {
		time_split_begin(split, status, clock->started_at, now);
		entry->time.charged_until = split->seen_at;
		entry->head_ns = now - split->seen_at;
		entry->is_open = true;
	}

	entry->has_slept = status->voluntary_switches != split->last.voluntary_switches;
	entry->interval = now - split->seen_at;
	entry->tick = clock->tick;
	entry->space = status->space;
	entry->unticked_ns = 0;
	time_split_advance(split, status, now);
}

static bool is_still_resting(const struct entry *entry, const struct thread_status *status)
{
	return entry->resting.thread && status->state != THREAD_RUNNING &&
	       status->switches == entry->rested_as.switches &&
	       status->space == entry->rested_as.space;
}

static bool wants(void *context, const struct scanned_thread *thread)
{
	struct wall_clock *clock = context;
	const struct thread_status *status = thread->status;
	bool counts = status->state != THREAD_ZOMBIE && status->pid != clock->skipped_pid;
	struct entry *entry = counts ? entry_of(clock, status->tid) : NULL;

	if (!entry)
		return false;
	if (clock->is_retrying)
		return entry->needs_reading && time_kind_of(status->state) == TIME_ASLEEP;

	advance(clock, entry, status);
	if (is_still_resting(entry, status)) {
		entry->resting.state = status->state; /* it may have been woken */
		return false;
	}
	entry->resting = (struct thread_sample){ 0 };
	return entry->needs_reading = thread->detail != NULL;
}

/* The collector learns from some flaws, and a process that blocks may recover. */
static bool is_worth_rereading(struct entry *entry, const struct thread_sample *where)
{
	const cause_set passing = 1U << CAUSE_MOVING | 1U << CAUSE_BLOCKED;
	const cause_set mendable =
		1U << CAUSE_UNMAPPED_CODE | 1U << CAUSE_PYTHON_MISSING | 1U << CAUSE_STACK_LIMIT;

	return (where->stack.causes & passing) ||
	       ((where->stack.causes & mendable) && entry->rereading_count++ < MAX_REREADINGS);
}

static void on_reading(void *context, const struct thread_reading *reading)
{
	struct wall_clock *clock = context;
	struct entry *entry = entry_of(clock, reading->status->tid);

	/* Time in the queue is near to where the thread runs, so it can go by other sightings. */
	if (!entry || (reading->has_moved && reading->status->state == THREAD_RUNNABLE))
		return;

	struct thread_sample where =
		thread_sample_of(&reading->observation, reading->status->state);
	entry->resting = where;
	entry->rested_as = *reading->status;
	entry->needs_reading = reading->has_moved;
	clock->wants_retry |= reading->has_moved;

	if (is_worth_rereading(entry, &where) || reading->observation.may_lack_labels) {
		entry->rested_as.space = 0;
	} else {
		entry->rereading_count = 0;
		clock->source->settle_thread(clock->source, reading->status);
	}
}

static void count_waiters(struct wall_clock *clock)
{
	table_for_each(struct contention, contention, &clock->contentions) {
		contention->waiter_count = 0;
		contention->switches = 0;
		if (!processes_by_space(collector_processes(clock->collector),
					*(const uint64_t *)table_key(contention)))
			table_remove(&clock->contentions, contention);
	}
	table_for_each(struct entry, entry, &clock->entries) {
		struct contention *contention =
			entry->tick == clock->tick && entry->resting.gil.waits
				? contention_of(clock, entry->space)
				: NULL;

		if (!contention)
			continue;
		contention->waiter_count++;
		contention->switches = MAX(contention->switches, entry->resting.gil.switches);
	}
}

/* Two sightings with the GIL, even in one place, may be of two holds. A thread that gives it to
 * another has to sleep before it gets it back, so a sleep ends a hold, unless the GIL's count of
 * switches later shows that it went on. */
static void check_hold(struct wall_clock *clock, struct entry *entry)
{
	const struct contention *contention = contention_of(clock, entry->space);
	uint64_t switches = contention ? contention->switches : 0;
	struct hold *hold = &entry->hold;

	if (switches && switches == hold->switches) {
		hold->start = MIN(hold->start, hold->switches_seen_at);
		return;
	}
	if (entry->has_slept || (switches && hold->switches))
		hold->start = clock->ticked_at;
	if (switches) {
		hold->switches = switches;
		hold->switches_seen_at = clock->ticked_at;
	}
}

static void finish_tick(struct wall_clock *clock)
{
	count_waiters(clock);
	table_for_each(struct entry, entry, &clock->entries) {
		if (entry->tick != clock->tick) {
			close_entry(clock, entry);
			table_remove(&clock->entries, entry);
			continue;
		}
		entry->needs_reading = false;
		if (entry->hold.start)
			check_hold(clock, entry);
		if (entry->resting.thread)
			add_sighting(clock, entry, &entry->resting, clock->ticked_at,
				     entry->interval);
		if (entry->time.sightings.count >= SIGHTINGS_PER_SETTLEMENT)
			thread_time_settle(&entry->time, false, &clock->sink);
	}
}

/* With jitter, so that ticks cannot fall in step with a program's own rhythm. */
static void plan_next_tick(struct wall_clock *clock, uint64_t cost)
{
	uint64_t mean = MAX(clock->period_ns, TICK_COST_RATIO * MIN(cost, clock->last_tick_cost));

	clock->last_tick_cost = cost;
	clock->mean_interval = mean;
	clock->tick_due = clock->ticked_at + mean / 2 +
			  (uint64_t)((double)mean * rand_r(&clock->jitter_seed) / RAND_MAX);
}

struct error *wall_clock_tick(struct wall_clock *clock)
{
	struct thread_visitor visitor = { wants, on_reading, clock };
	uint64_t cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	clock->tick++;
	clock->wants_retry = clock->is_retrying = false;

	struct error *error = thread_reader_round(&clock->reader, &visitor);
	clock->ticked_at = clock->reader.scanned_at;
	clock->is_retrying = true;
	if (!error && clock->wants_retry)
		error = thread_reader_round(&clock->reader, &visitor);
	if (!error)
		finish_tick(clock);
	plan_next_tick(clock, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before);
	return error;
}

uint64_t wall_clock_tick_due(const struct wall_clock *clock)
{
	return clock->tick_due;
}

uint64_t wall_clock_settle(struct wall_clock *clock)
{
	table_for_each(struct entry, entry, &clock->entries) {
		if (!entry->is_open) {
			entry->time.split.owed[TIME_RUNNING] += (int64_t)entry->unticked_ns;
			entry->unticked_ns = 0;
		}
		settle_fully(clock, entry);
	}
	return clock->ticked_at;
}

bool wall_clock_forget_stacks(struct wall_clock *clock)
{
	table_for_each(struct entry, entry, &clock->entries) {
		memset(entry->time.latest, 0, sizeof(entry->time.latest));
		entry->time.thread = NULL;
		entry->resting = (struct thread_sample){ 0 };
		entry->hold = (struct hold){ 0 };
	}
	clock->longest_hold = (struct gil_hold){ 0 };
	clock->source->unsettle_threads(clock->source);
	return stacks_add_marker(collector_stacks(clock->collector), CAUSE_NONE,
				 &clock->sink.unknown);
}

const struct gil_hold *wall_clock_longest_hold(const struct wall_clock *clock)
{
	return &clock->longest_hold;
}
