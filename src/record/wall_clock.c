#include "record/wall_clock.h"

#include "base/clock.h"
#include "collect/thread_reader.h"

/* Enough that scaling them does not favour any. */
#define SIGHTINGS_PER_SETTLEMENT 128

/* Ticks slow down so that they take at most one part in this many of a CPU. */
#define TICK_COST_RATIO 10

#define MAX_REREADINGS 3

struct hold {
	uint64_t start;
	uint64_t switches;         /* of the GIL; 0 if no waiter has told */
	uint64_t switches_seen_at; /* first */
	/* Its ends are often in other code than its bulk. `later` is taken whenever its length has
	 * doubled, so the one before that is from well inside it. */
	struct whereabouts inside;
	struct whereabouts later;
	uint64_t later_at;
};

struct entry {
	struct account account;
	bool is_open;         /* a tick has seen it */
	uint64_t tick;        /* the last that did */
	uint64_t interval;    /* between that and the one before */
	uint64_t unticked_ns; /* the weight of its samples since then */
	uint64_t head_ns; /* from its birth to its first tick; 0 if it is older than the ledger */
	uint64_t space;

	struct whereabouts resting; /* while it has not run since it was read */
	struct thread_status rested_as;
	bool needs_reading;
	uint8_t rereading_count;
	uint64_t gil_switches; /* as of `resting` */

	bool has_slept;   /* between the last two ticks */
	struct hold hold; /* zeroed unless it was last seen with the GIL */
};

/* One process's GIL. */
struct contention {
	uint32_t waiter_count;
	uint64_t switches;          /* as its waiters tell at this tick; 0 if none does */
	const struct entry *holder; /* the last that was seen; only compared */
};

struct ledger {
	struct collector *collector;
	struct thread_reader reader;
	struct charge_sink sink;
	void (*on_sighting)(void *context, const struct whereabouts *where);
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

struct ledger *ledger_new(struct collector *collector, uint64_t period_ns,
			  const struct ledger_sink *sink)
{
	AUTO_FREE struct ledger *ledger = calloc(1, sizeof(*ledger));

	if (!ledger || !stacks_add_marker(&collector->stacks, CAUSE_NONE, &ledger->sink.unknown))
		return NULL;
	ledger->collector = ledger->reader.collector = collector;
	ledger->on_sighting = sink->on_sighting;
	ledger->sink.on_charge = sink->on_charge;
	ledger->sink.context = sink->context;
	ledger->period_ns = period_ns;
	ledger->started_at = monotonic_ns();
	ledger->jitter_seed = (unsigned int)ledger->started_at;
	/* The threads that do the reading cannot be read. */
	ledger->skipped_pid = collector->scope ? (uint32_t)getpid() : 0;
	programs_unsettle_threads(collector->programs);
	return TAKE(ledger);
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	table_for_each(struct entry, entry, &ledger->entries)
		account_clear(&entry->account);
	table_clear(&ledger->entries);
	table_clear(&ledger->contentions);
	thread_reader_clear(&ledger->reader);
	free(ledger);
}

static struct entry *entry_of(struct ledger *ledger, uint32_t tid)
{
	return table_ensure(&ledger->entries, &tid, sizeof(tid), sizeof(struct entry));
}

static struct contention *contention_of(struct ledger *ledger, uint64_t space)
{
	return table_ensure(&ledger->contentions, &space, sizeof(space), sizeof(struct contention));
}

static void follow_hold(struct ledger *ledger, struct entry *entry, struct contention *contention,
			const struct whereabouts *where, uint64_t time)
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
	if (time > hold->start + ledger->longest_hold.ns)
		ledger->longest_hold = (struct gil_hold){ hold->inside, time - hold->start };
}

static void add_sighting(struct ledger *ledger, struct entry *entry,
			 const struct whereabouts *where, uint64_t time, uint64_t ns)
{
	struct contention *contention =
		where->holds_gil ? contention_of(ledger, entry->space) : NULL;

	if (contention)
		follow_hold(ledger, entry, contention, where, time);
	else
		entry->hold = (struct hold){ 0 };
	ledger->on_sighting(ledger->sink.context, where);
	account_add_sighting(&entry->account, where, ns, contention ? contention->waiter_count : 0);
}

static struct whereabouts whereabouts_of(const struct observation *observation,
					 enum thread_state state)
{
	return (struct whereabouts){ .thread = observation->thread,
				     .stack = observation->stack,
				     .task = observation->task,
				     .state = state,
				     .holds_gil = observation->sample->head->python.holds_gil };
}

void ledger_add_sample(struct ledger *ledger, const struct observation *observation)
{
	const struct sample_record *head = observation->sample->head;
	struct whereabouts where = whereabouts_of(observation, THREAD_RUNNING);
	bool counts = head->time >= ledger->started_at && head->pid != ledger->skipped_pid;
	struct entry *entry = counts ? entry_of(ledger, head->tid) : NULL;

	if (!entry)
		return;
	if (!entry->is_open && !entry->unticked_ns) {
		entry->account.charged_until = head->time;
		entry->tick = ledger->tick;
	}
	entry->space = head->space;
	entry->unticked_ns += ledger->period_ns;
	add_sighting(ledger, entry, &where, head->time, ledger->period_ns);
}

/* A thread that only ticks have seen, and always on a CPU, has no stack but still has labels. */
static void settle_fully(struct ledger *ledger, struct entry *entry)
{
	const struct thread_status *status = &entry->account.split.last;
	struct collector *collector = ledger->collector;

	if (!entry->account.thread && entry->is_open) {
		struct sample_record record = { .space = status->space,
						.pid = status->pid,
						.tid = status->tid };
		struct process *process = processes_by_space(collector->processes, status->space);

		memcpy(record.process_name, status->process_name, TASK_NAME_BYTES);
		memcpy(record.thread_name, status->thread_name, TASK_NAME_BYTES);

		struct thread *thread = roster_note(&collector->roster, &record);
		if (thread && process)
			roster_place(&collector->roster, thread, process, collector->programs);
		entry->account.thread = thread;
	}
	account_settle(&entry->account, true, &ledger->sink);
}

/* How long a thread that has gone is taken to have outlived its last tick. Rounding its life up to
 * whole ticks makes up for the short-lived threads that no tick met. */
static uint64_t likely_tail(const struct ledger *ledger, const struct entry *entry)
{
	uint64_t mean = ledger->mean_interval;
	uint64_t tail = entry->head_ns ? mean - MIN(entry->head_ns, mean) : mean / 2;

	return MIN(tail, ledger->reader.scanned_at - entry->account.split.seen_at);
}

/* No counter will say how long it ran since the last tick, so its samples have to. */
static void close_entry(struct ledger *ledger, struct entry *entry)
{
	struct time_split *split = &entry->account.split;
	enum time_kind kind = time_kind_of(split->last.state);
	uint64_t tail = entry->is_open && kind != TIME_RUNNING ? likely_tail(ledger, entry) : 0;

	split->owed[TIME_RUNNING] += (int64_t)entry->unticked_ns;
	split->owed[kind] += (int64_t)(tail - MIN(tail, entry->unticked_ns));
	settle_fully(ledger, entry);
	account_clear(&entry->account);
	*entry = (struct entry){ 0 };
}

static void advance(struct ledger *ledger, struct entry *entry, const struct thread_status *status)
{
	struct time_split *split = &entry->account.split;
	uint64_t now = ledger->reader.scanned_at;

	if (entry->is_open && split->last.started_at != status->started_at)
		close_entry(ledger, entry); /* the id has gone to another thread */
	if (!entry->is_open) {
		time_split_begin(split, status, ledger->started_at, now);
		entry->account.charged_until = split->seen_at;
		entry->head_ns = now - split->seen_at;
		entry->is_open = true;
	}

	entry->has_slept = status->voluntary_switches != split->last.voluntary_switches;
	entry->interval = now - split->seen_at;
	entry->tick = ledger->tick;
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
	struct ledger *ledger = context;
	const struct thread_status *status = thread->status;
	bool counts = status->state != THREAD_ZOMBIE && status->pid != ledger->skipped_pid;
	struct entry *entry = counts ? entry_of(ledger, status->tid) : NULL;

	if (!entry)
		return false;
	if (ledger->is_retrying)
		return entry->needs_reading && time_kind_of(status->state) == TIME_ASLEEP;

	advance(ledger, entry, status);
	if (is_still_resting(entry, status)) {
		entry->resting.state = status->state; /* it may have been woken */
		return false;
	}
	entry->resting = (struct whereabouts){ 0 };
	return entry->needs_reading = thread->detail != NULL;
}

/* The collector learns from some flaws, and a process that blocks may recover. */
static bool is_worth_rereading(struct entry *entry, const struct whereabouts *where)
{
	const cause_set passing = 1U << CAUSE_MOVING | 1U << CAUSE_BLOCKED;
	const cause_set mendable =
		1U << CAUSE_UNMAPPED_CODE | 1U << CAUSE_PYTHON_MISSING | 1U << CAUSE_STACK_LIMIT;

	return (where->stack.causes & passing) ||
	       ((where->stack.causes & mendable) && entry->rereading_count++ < MAX_REREADINGS);
}

static void on_reading(void *context, const struct thread_reading *reading)
{
	struct ledger *ledger = context;
	struct entry *entry = entry_of(ledger, reading->status->tid);

	/* Time in the queue is near to where the thread runs, so it can go by other sightings. */
	if (!entry || (reading->has_moved && reading->status->state == THREAD_RUNNABLE))
		return;

	struct whereabouts where = whereabouts_of(&reading->observation, reading->status->state);
	where.waits_for_gil = reading->waits_for_gil;
	entry->gil_switches = reading->gil_switches;
	entry->resting = where;
	entry->rested_as = *reading->status;
	entry->needs_reading = reading->has_moved;
	ledger->wants_retry |= reading->has_moved;

	if (is_worth_rereading(entry, &where) || reading->observation.may_lack_task) {
		entry->rested_as.space = 0;
	} else {
		entry->rereading_count = 0;
		programs_settle_thread(ledger->collector->programs, reading->status);
	}
}

static void count_waiters(struct ledger *ledger)
{
	table_for_each(struct contention, contention, &ledger->contentions) {
		contention->waiter_count = 0;
		contention->switches = 0;
		if (!processes_by_space(ledger->collector->processes,
					*(const uint64_t *)table_key(contention)))
			table_remove(&ledger->contentions, contention);
	}
	table_for_each(struct entry, entry, &ledger->entries) {
		struct contention *contention =
			entry->tick == ledger->tick && entry->resting.waits_for_gil
				? contention_of(ledger, entry->space)
				: NULL;

		if (!contention)
			continue;
		contention->waiter_count++;
		contention->switches = MAX(contention->switches, entry->gil_switches);
	}
}

/* Two sightings with the GIL, even in one place, may be of two holds. A thread that gives it to
 * another has to sleep before it gets it back, so a sleep ends a hold, unless the GIL's count of
 * switches later shows that it went on. */
static void check_hold(struct ledger *ledger, struct entry *entry)
{
	const struct contention *contention = contention_of(ledger, entry->space);
	uint64_t switches = contention ? contention->switches : 0;
	struct hold *hold = &entry->hold;

	if (switches && switches == hold->switches) {
		hold->start = MIN(hold->start, hold->switches_seen_at);
		return;
	}
	if (entry->has_slept || (switches && hold->switches))
		hold->start = ledger->ticked_at;
	if (switches) {
		hold->switches = switches;
		hold->switches_seen_at = ledger->ticked_at;
	}
}

static void finish_tick(struct ledger *ledger)
{
	count_waiters(ledger);
	table_for_each(struct entry, entry, &ledger->entries) {
		if (entry->tick != ledger->tick) {
			close_entry(ledger, entry);
			table_remove(&ledger->entries, entry);
			continue;
		}
		entry->needs_reading = false;
		if (entry->hold.start)
			check_hold(ledger, entry);
		if (entry->resting.thread)
			add_sighting(ledger, entry, &entry->resting, ledger->ticked_at,
				     entry->interval);
		if (entry->account.sightings.count >= SIGHTINGS_PER_SETTLEMENT)
			account_settle(&entry->account, false, &ledger->sink);
	}
}

/* With jitter, so that ticks cannot fall in step with a program's own rhythm. */
static void plan_next_tick(struct ledger *ledger, uint64_t cost)
{
	uint64_t mean = MAX(ledger->period_ns, TICK_COST_RATIO * MIN(cost, ledger->last_tick_cost));

	ledger->last_tick_cost = cost;
	ledger->mean_interval = mean;
	ledger->tick_due = ledger->ticked_at + mean / 2 +
			   (uint64_t)((double)mean * rand_r(&ledger->jitter_seed) / RAND_MAX);
}

struct error *ledger_tick(struct ledger *ledger)
{
	struct thread_visitor visitor = { wants, on_reading, ledger };
	uint64_t cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	ledger->tick++;
	ledger->wants_retry = ledger->is_retrying = false;

	struct error *error = thread_reader_round(&ledger->reader, &visitor);
	ledger->ticked_at = ledger->reader.scanned_at;
	ledger->is_retrying = true;
	if (!error && ledger->wants_retry)
		error = thread_reader_round(&ledger->reader, &visitor);
	if (!error)
		finish_tick(ledger);
	plan_next_tick(ledger, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before);
	return error;
}

uint64_t ledger_tick_due(const struct ledger *ledger)
{
	return ledger->tick_due;
}

uint64_t ledger_settle(struct ledger *ledger)
{
	table_for_each(struct entry, entry, &ledger->entries) {
		if (!entry->is_open) {
			entry->account.split.owed[TIME_RUNNING] += (int64_t)entry->unticked_ns;
			entry->unticked_ns = 0;
		}
		settle_fully(ledger, entry);
	}
	return ledger->ticked_at;
}

bool ledger_forget_stacks(struct ledger *ledger)
{
	table_for_each(struct entry, entry, &ledger->entries) {
		memset(entry->account.latest, 0, sizeof(entry->account.latest));
		entry->account.thread = NULL;
		entry->resting = (struct whereabouts){ 0 };
		entry->hold = (struct hold){ 0 };
	}
	ledger->longest_hold = (struct gil_hold){ 0 };
	programs_unsettle_threads(ledger->collector->programs);
	return stacks_add_marker(&ledger->collector->stacks, CAUSE_NONE, &ledger->sink.unknown);
}

const struct gil_hold *ledger_longest_hold(const struct ledger *ledger)
{
	return &ledger->longest_hold;
}
