#include "record/wall_clock.h"

#include "base/clock.h"
#include "collect/thread_reader.h"
#include "record/tick_plan.h"

/* Enough that scaling them does not favour any. */
#define SIGHTINGS_PER_SETTLEMENT 128

#define MAX_REREADINGS 3

/* A resting thread that may gain labels is read again after 1, 2, 4 and so on up to this many. */
#define MAX_TICKS_FOR_LABELS 1024

/* A longer wait between ticks says nothing of a thread that ended in it. */
#define MAX_TAIL_INTERVALS 4

/* Samples can be this late, since they wait while their process's files are read. */
#define MAX_SAMPLE_DELAY_NS (3 * NS_PER_SECOND)

/* With more periods of running time than this unsampled, samples may be on their way. */
#define MAX_UNSAMPLED_PERIODS 5

/* The samples of a thread that runs throughout are closer than this many periods. */
#define LEAST_HOLE_PERIODS 3

struct entry {
	struct thread_time time;
	bool is_open;         /* a tick has seen it */
	uint64_t tick;        /* the last that did */
	uint64_t interval;    /* between that and the one before */
	uint64_t unticked_ns; /* the weight of its samples since then */
	uint64_t head_ns; /* from its birth to its first tick; 0 if it is older than the clock */
	uint64_t space;
	uint64_t alive_at; /* the latest time at which it is known to have existed */
	uint64_t sampled_at;
	uint64_t gone_at;     /* the first tick without it; it is kept for its late samples */
	bool goes_by_samples; /* its running time is theirs, and not the counters' */
	uint64_t settle_by;   /* while a settlement is put off for them */

	struct thread_sample resting; /* while it has not run since it was read */
	struct thread_status rested_as;
	uint64_t read_at;
	uint64_t rested_ticks;
	bool awaits_labels;
	bool needs_reading;
	uint8_t rereading_count;
};

struct wall_clock {
	struct collector *collector;
	struct process_source *source;
	struct thread_reader reader;
	struct charge_sink sink;
	void (*on_sighting)(void *context, const struct sighting *sighting);
	struct tick_plan plan;
	uint64_t started_at;
	uint32_t skipped_pid;
	struct table entries;       /* by thread id */
	struct table waiter_counts; /* by space: the threads that wait for its GIL */

	uint64_t tick;
	uint64_t ticked_at;
	uint64_t gap_ns;
	bool is_retrying;
	bool wants_retry;
};

static bool add_markers(struct collector *collector, struct charge_sink *sink)
{
	return stacks_add_marker(collector_stacks(collector), CAUSE_NONE, &sink->unknown) &&
	       stacks_add_marker(collector_stacks(collector), CAUSE_NOT_OBSERVED,
				 &sink->not_observed);
}

struct wall_clock *wall_clock_new(struct collector *collector, enum frame_selection selection,
				  uint64_t period_ns, const struct wall_clock_sink *sink)
{
	AUTO_FREE struct wall_clock *clock = calloc(1, sizeof(*clock));

	if (!clock || !add_markers(collector, &clock->sink))
		return NULL;
	clock->collector = clock->reader.collector = collector;
	clock->source = collector_source(collector);
	clock->reader.selection = selection;
	clock->on_sighting = sink->on_sighting;
	clock->sink.on_charge = sink->on_charge;
	clock->sink.context = sink->context;
	clock->plan.period_ns = clock->sink.period_ns = period_ns;
	clock->started_at = clock->ticked_at = collector_now(collector);
	clock->plan.seed = (unsigned int)clock->started_at;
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
	table_clear(&clock->waiter_counts);
	thread_reader_clear(&clock->reader);
	free(clock);
}

static struct entry *entry_of(struct wall_clock *clock, uint32_t tid)
{
	return table_ensure(&clock->entries, &tid, sizeof(tid), sizeof(struct entry));
}

static uint32_t count_waiting_for(const struct wall_clock *clock, const struct entry *entry,
				  const struct thread_sample *where)
{
	const uint32_t *count = where->gil.holds ? table_find(&clock->waiter_counts, &entry->space,
							      sizeof(entry->space))
						 : NULL;

	return count ? *count : 0;
}

/* A thread that only ticks have seen, and always on a CPU, has no stack but still has labels. */
static void settle(struct wall_clock *clock, struct entry *entry, bool is_final)
{
	struct thread_time *time = &entry->time;

	/* No counter will say how long it ran since the last tick, so its samples have to. */
	if (!entry->is_open || entry->gone_at) {
		time->split.owed[TIME_RUNNING] += (int64_t)entry->unticked_ns;
		entry->unticked_ns = 0;
	}
	if (entry->goes_by_samples)
		time->split.owed[TIME_RUNNING] = (int64_t)time->seen[TIME_RUNNING];
	if (!time->thread && entry->is_open)
		time->thread = collector_thread_of(clock->collector, &time->split.last);
	thread_time_settle(time, is_final, &clock->sink);
	entry->settle_by = 0;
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
				MAX_TAIL_INTERVALS * clock->plan.mean_ns);
	uint64_t tail = entry->head_ns ? interval - MIN(entry->head_ns, interval) : interval / 2;

	if (tail && was_met_once(entry)) {
		/* Its counters cover only its start, so they overrate the wait for a CPU. */
		split->owed[TIME_QUEUED] = split->owed[TIME_ASLEEP] = 0;
		tail = interval;
		/* It often has no sample, and so no stack for the time that it is known to have
		 * run. Those of its kind that have one make up for it. */
		entry->goes_by_samples = kind == TIME_RUNNING;
	}
	if (kind != TIME_RUNNING)
		split->owed[kind] += (int64_t)(tail - MIN(tail, entry->unticked_ns));
}

/* Ends a gap with a hole from the thread's last sample up to `until`. */
static void add_last_hole(struct entry *entry, uint64_t gap_start, uint64_t until)
{
	uint64_t from = MAX(gap_start, entry->sampled_at);

	thread_time_add_hole(&entry->time, until > from ? until - from : 1);
}

/* A thread that ended in a gap gets the time for which it is known to have lived. */
static void add_last_gap(struct entry *entry, uint64_t gap_start)
{
	uint64_t lived = entry->alive_at - MIN(entry->alive_at, gap_start);
	uint64_t unseen = lived - MIN(lived, entry->unticked_ns);

	entry->time.split.owed[TIME_ASLEEP] += (int64_t)unseen;
	entry->time.unseen[TIME_ASLEEP] += unseen;
	add_last_hole(entry, gap_start, entry->alive_at);
}

void wall_clock_note_end(struct wall_clock *clock, const struct process *process)
{
	uint32_t tid = (uint32_t)process->pid;
	struct entry *entry = table_find(&clock->entries, &tid, sizeof(tid));

	if (entry && entry->space == process->space)
		entry->alive_at = MAX(entry->alive_at, process->ended_at);
}

static void note_gone(struct wall_clock *clock, struct entry *entry)
{
	const struct time_split *split = &entry->time.split;
	uint64_t now = clock->reader.scanned_at;
	uint64_t seen_at = entry->is_open ? split->seen_at : entry->time.charged_until;

	if (entry->gone_at)
		return;
	entry->gone_at = now;
	if (entry->is_open && !tick_plan_is_gap(&clock->plan, now - seen_at)) {
		add_last_wait(clock, entry);
	} else if (entry->is_open || entry->time.hole_ns) {
		const struct process *process =
			processes_by_space(collector_processes(clock->collector), entry->space);

		if (process)
			wall_clock_note_end(clock, process);
		add_last_gap(entry, seen_at);
	}
}

static void close_entry(struct wall_clock *clock, struct entry *entry)
{
	note_gone(clock, entry);
	settle(clock, entry, true);
	thread_time_clear(&entry->time);
	*entry = (struct entry){ 0 };
}

void wall_clock_add_sample(struct wall_clock *clock, const struct observation *observation)
{
	const struct sample_record *head = observation->sample->head;
	struct sighting sighting = { thread_sample_of(observation, THREAD_RUNNING), head->time };
	bool counts = head->time >= clock->started_at && head->pid != clock->skipped_pid;
	struct entry *entry = counts ? entry_of(clock, head->tid) : NULL;
	uint64_t period = clock->plan.period_ns;

	if (!entry)
		return;
	if (entry->gone_at && head->time > entry->gone_at)
		close_entry(clock, entry); /* the id has gone to another thread */
	if (!entry->is_open && !entry->unticked_ns) {
		entry->time.charged_until = entry->sampled_at = head->time;
		entry->tick = clock->tick;
	}
	entry->space = head->space;
	if (head->time >= entry->time.split.seen_at)
		entry->unticked_ns += period;

	uint64_t seen_at = MAX(entry->sampled_at, entry->time.split.seen_at);
	uint32_t waiters = count_waiting_for(clock, entry, &sighting.where);
	if (head->time > clock->ticked_at &&
	    tick_plan_is_gap(&clock->plan, head->time - clock->ticked_at)) {
		if (head->time > seen_at + LEAST_HOLE_PERIODS * period)
			thread_time_add_hole(&entry->time, head->time - seen_at - period);
		entry->time.unseen_waited_ns += waiters * period;
		waiters = 0;
	}
	entry->sampled_at = head->time;
	entry->alive_at = MAX(entry->alive_at, head->time);
	clock->on_sighting(clock->sink.context, &sighting);
	thread_time_add_sighting(&entry->time, &sighting.where, period, waiters);
}

/* Of a gap in which the thread ran, its present stack stands only for the time since it last did.
 * `owed_before` is from the start of the gap. */
static void set_gap_aside(struct entry *entry, const struct scanned_thread *thread,
			  const int64_t owed_before[TIME_KIND_COUNT])
{
	struct thread_time *time = &entry->time;
	uint64_t now = time->split.seen_at;
	uint64_t gap_start = now - entry->interval;

	entry->interval = 0;
	for (enum time_kind kind = TIME_QUEUED; kind <= TIME_ASLEEP; kind++) {
		uint64_t ns = (uint64_t)MAX(time->split.owed[kind] - owed_before[kind], 0);
		bool is_present = thread->detail && kind == time_kind_of(thread->status->state);
		uint64_t known = is_present ? MIN(ns, thread->detail->off_cpu_ns) : 0;

		time->unseen[kind] += ns - known;
		entry->interval += known;
	}
	add_last_hole(entry, gap_start, now - entry->interval);
}

static void advance(struct wall_clock *clock, struct entry *entry,
		    const struct scanned_thread *thread)
{
	const struct thread_status *status = thread->status;
	struct time_split *split = &entry->time.split;
	uint64_t now = clock->reader.scanned_at;

	if (entry->gone_at || (entry->is_open && split->last.started_at != status->started_at))
		close_entry(clock, entry); /* the id has gone to another thread */
	if (!entry->is_open) {
		time_split_begin(split, status, clock->started_at, now);
		entry->time.charged_until = split->seen_at;
		entry->head_ns = now - split->seen_at;
		entry->is_open = true;
	}

	struct time_split before = *split;
	entry->interval = now - split->seen_at;
	entry->tick = clock->tick;
	entry->space = status->space;
	entry->unticked_ns = 0;
	time_split_advance(split, status, now);
	if (tick_plan_is_gap(&clock->plan, entry->interval) &&
	    (status->switches != before.last.switches || status->state == THREAD_RUNNING))
		set_gap_aside(entry, thread, before.owed);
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

	advance(clock, entry, thread);
	if (is_still_resting(entry, status)) {
		entry->resting.state = status->state; /* it may have been woken */
		entry->rested_ticks++;
		return entry->awaits_labels && __builtin_popcountll(entry->rested_ticks) == 1;
	}
	entry->rested_ticks = 0;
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

	/* Time in the queue is near to where the thread runs, so it can go by other sightings. A
	 * thread that was read again only for its labels keeps its first reading. */
	if (!entry || (reading->has_moved &&
		       (reading->status->state == THREAD_RUNNABLE || entry->rested_ticks)))
		return;

	struct thread_sample where =
		thread_sample_of(&reading->observation, reading->status->state);
	entry->resting = where;
	entry->rested_as = *reading->status;
	entry->read_at = reading->detail->record.time;
	entry->needs_reading = reading->has_moved;
	entry->awaits_labels =
		reading->may_gain_labels && entry->rested_ticks < MAX_TICKS_FOR_LABELS;
	clock->wants_retry |= reading->has_moved;

	if (is_worth_rereading(entry, &where) || reading->observation.may_lack_labels) {
		entry->rested_as.space = 0;
	} else {
		entry->rereading_count = 0;
		if (!entry->awaits_labels)
			clock->source->settle_thread(clock->source, reading->status);
	}
}

static void count_waiters(struct wall_clock *clock)
{
	table_clear(&clock->waiter_counts);
	table_for_each(struct entry, entry, &clock->entries) {
		uint32_t *count = entry->tick == clock->tick && entry->resting.gil.waits
					  ? table_ensure(&clock->waiter_counts, &entry->space,
							 sizeof(entry->space), sizeof(*count))
					  : NULL;

		if (count)
			++*count;
	}
}

static void add_resting(struct wall_clock *clock, struct entry *entry)
{
	struct sighting sighting = { entry->resting, MAX(clock->ticked_at, entry->read_at) };

	clock->on_sighting(clock->sink.context, &sighting);
	thread_time_add_sighting(&entry->time, &entry->resting, entry->interval,
				 count_waiting_for(clock, entry, &entry->resting));
}

/* Settling before late samples have come would give their time to the earlier ones. */
static bool is_ready_to_settle(const struct wall_clock *clock, struct entry *entry)
{
	if (entry->time.sightings.count < SIGHTINGS_PER_SETTLEMENT)
		return false;
	entry->settle_by = entry->settle_by ?: clock->ticked_at + MAX_SAMPLE_DELAY_NS;
	return clock->ticked_at >= entry->settle_by ||
	       thread_time_unsampled(&entry->time) <= MAX_UNSAMPLED_PERIODS * clock->plan.period_ns;
}

static void finish_tick(struct wall_clock *clock)
{
	count_waiters(clock);
	table_for_each(struct entry, entry, &clock->entries) {
		if (entry->tick != clock->tick) {
			note_gone(clock, entry);
			if (entry->is_open &&
			    clock->ticked_at < entry->gone_at + MAX_SAMPLE_DELAY_NS)
				continue;
			close_entry(clock, entry);
			table_remove(&clock->entries, entry);
			continue;
		}
		entry->needs_reading = false;
		if (entry->resting.thread)
			add_resting(clock, entry);
		if (is_ready_to_settle(clock, entry))
			settle(clock, entry, false);
	}
}

struct error *wall_clock_tick(struct wall_clock *clock)
{
	struct thread_visitor visitor = { wants, on_reading, clock };
	uint64_t cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	clock->tick++;
	clock->wants_retry = clock->is_retrying = false;

	struct error *error = thread_reader_round(&clock->reader, &visitor);
	uint64_t interval = clock->reader.scanned_at - clock->ticked_at;
	if (clock->tick > 1 && tick_plan_is_gap(&clock->plan, interval))
		clock->gap_ns += interval;
	clock->ticked_at = clock->reader.scanned_at;
	clock->is_retrying = true;
	if (!error && clock->wants_retry)
		error = thread_reader_round(&clock->reader, &visitor);
	if (!error)
		finish_tick(clock);
	tick_plan_next(&clock->plan, clock->ticked_at,
		       clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before);
	return error;
}

uint64_t wall_clock_tick_due(const struct wall_clock *clock)
{
	return clock->plan.due;
}

uint64_t wall_clock_settle(struct wall_clock *clock)
{
	table_for_each(struct entry, entry, &clock->entries)
		settle(clock, entry, true);
	return clock->ticked_at;
}

bool wall_clock_forget_stacks(struct wall_clock *clock)
{
	table_for_each(struct entry, entry, &clock->entries) {
		memset(entry->time.latest, 0, sizeof(entry->time.latest));
		entry->time.thread = NULL;
		entry->resting = (struct thread_sample){ 0 };
	}
	clock->source->unsettle_threads(clock->source);
	return add_markers(clock->collector, &clock->sink);
}

uint64_t wall_clock_gap_ns(const struct wall_clock *clock)
{
	return clock->gap_ns;
}
