#include "snapshot/thread_stacks.h"

#include "base/clock.h"
#include "capture/cpu_clock.h"
#include "snapshot/interrupted_wait.h"

/* No whole number of hertz gives this period, so no recording takes these samples for its own. */
#define SAMPLE_PERIOD_NS 200003
#define ROUND_INTERVAL_NS 300000

/* A thread gets both, since stacktap itself may be starved of the CPU. */
#define PATIENCE_NS (500 * NS_PER_MS)
#define PATIENCE_ROUNDS 50

/* Some flaws pass: a frame caught half made, a mapping not yet known, a page not resident, or a
 * thread that lacks a CPU only because stacktap has taken it. */
#define MAX_FLAWED_STACKS 3

struct taking {
	struct collector *collector;
	enum frame_selection selection;
	pid_t skipped;
	pid_t only; /* 0 for all */
	thread_stacks *threads;
	struct cpu_clock clock;
	struct error *error;
	uint64_t round;
};

static int by_ids(const void *key, const void *entry)
{
	const struct thread_status *wanted = key;
	const struct thread_status *status = &((const struct thread_stack *)entry)->status;

	return wanted->pid != status->pid ? (int)(wanted->pid - status->pid)
					  : (int)(wanted->tid - status->tid);
}

static struct thread_stack *find_open(const struct taking *taking, uint32_t pid, uint32_t tid)
{
	const thread_stacks *threads = taking->threads;
	struct thread_status key = { .pid = pid, .tid = tid };
	struct thread_stack *entry = threads->count ? bsearch(&key, threads->items, threads->count,
							      sizeof(*entry), by_ids)
						    : NULL;

	return entry && !entry->is_done ? entry : NULL;
}

static void keep_stack(struct taking *taking, struct thread_stack *entry,
		       const struct observation *observation)
{
	const struct sample *sample = observation->sample;

	entry->thread = observation->thread;
	entry->stack = observation->stack.id;
	entry->gil = observation->gil;
	entry->status.space = sample->head->space;
	entry->python_frames.count = 0;
	if (!vector_append(&entry->python_frames, sample->python_frames,
			   sample->head->python.frame_count) &&
	    !taking->error)
		taking->error = error_oom();
}

static void count_attempt(struct thread_stack *entry, const struct observation *observation)
{
	const struct sample *sample = observation->sample;
	bool is_flawed = observation->stack.causes || entry->status.state == THREAD_RUNNABLE;

	for (size_t i = 0; i < sample->head->python.frame_count; i++)
		is_flawed |= !sample->python_frames[i].code_id;
	entry->is_done = !is_flawed || ++entry->flawed_count == MAX_FLAWED_STACKS;
}

static void on_sample(void *context, const struct sample *sample, const struct trigger *trigger)
{
	struct taking *taking = context;
	const struct sample_record *head = sample->head;
	struct thread_stack *entry =
		trigger->event ? NULL : find_open(taking, head->pid, head->tid);
	struct observation observation;
	/* These timers fill the ring themselves if stacks are large. The next round finds it empty.
	 */
	bool lacks_bytes = head->user_state == USER_STACK_DROPPED;

	if (!entry || (lacks_bytes && entry->thread) ||
	    !collector_observe(taking->collector, sample, taking->selection, &observation))
		return;
	entry->status.state = THREAD_RUNNING;
	entry->detail = (struct thread_detail){ .record = *head, .system_call = -1 };
	keep_stack(taking, entry, &observation);
	if (!lacks_bytes)
		count_attempt(entry, &observation);
}

static void on_reading(void *context, const struct thread_reading *reading)
{
	struct taking *taking = context;
	struct thread_stack *entry = find_open(taking, reading->status->pid, reading->status->tid);

	if (!entry || (reading->has_moved && entry->thread))
		return;
	entry->status = *reading->status;
	entry->detail = *reading->detail;
	keep_stack(taking, entry, &reading->observation);
	interrupted_wait_restore(taking->collector, &reading->observation, entry);
	if (!reading->has_moved)
		count_attempt(entry, &reading->observation);
}

static bool wants(void *context, const struct scanned_thread *thread)
{
	struct taking *taking = context;
	struct programs *programs = collector_source(taking->collector)->programs;
	const struct thread_status *status = thread->status;

	if (!taking->round && (pid_t)status->pid != taking->skipped &&
	    (!taking->only || (pid_t)status->pid == taking->only) &&
	    !vector_push(taking->threads, (struct thread_stack){ .status = *status }) &&
	    !taking->error)
		taking->error = error_oom();

	struct thread_stack *entry = find_open(taking, status->pid, status->tid);
	if (!entry)
		return false;
	entry->last_round = taking->round;
	if ((status->state <= THREAD_RUNNABLE || (taking->round && !entry->flawed_count)) &&
	    programs && !taking->error)
		taking->error = cpu_clock_add(&taking->clock, status->cpu,
					      programs_sampler(programs), SAMPLE_PERIOD_NS);
	return true;
}

/* A thread that a scan no longer finds has ended. */
static bool is_complete(const struct taking *taking)
{
	vector_for_each(entry, taking->threads) {
		if (!entry->is_done && entry->last_round == taking->round)
			return false;
	}
	return true;
}

/* For a thread that was on a CPU at every look, yet never sampled. */
static void mark_as_moving(struct taking *taking, struct thread_stack *entry)
{
	struct sample_record *record = &entry->detail.record;
	struct observation observation;

	*record = (struct sample_record){ .user_state = USER_MOVING,
					  .space = entry->status.space,
					  .pid = entry->status.pid,
					  .tid = entry->status.tid };
	entry->detail.system_call = -1;
	if (collector_observe(taking->collector, &(struct sample){ .head = record },
			      taking->selection, &observation))
		keep_stack(taking, entry, &observation);
}

static void drop_ended(struct taking *taking)
{
	size_t kept = 0;

	vector_for_each(entry, taking->threads) {
		bool has_ended = !entry->is_done && entry->last_round != taking->round;

		if (!entry->thread && !has_ended)
			mark_as_moving(taking, entry);
		if (entry->thread && (!has_ended || entry->flawed_count))
			taking->threads->items[kept++] = *entry;
		else
			vector_free(&entry->python_frames);
	}
	taking->threads->count = kept;
}

static struct error *race(struct taking *taking, struct thread_reader *reader)
{
	struct thread_visitor visitor = { wants, on_reading, taking };
	uint64_t deadline = collector_now(taking->collector) + PATIENCE_NS;

	for (;; taking->round++) {
		TRY(thread_reader_round(reader, &visitor));
		TRY(TAKE(taking->error));
		if (is_complete(taking) || (taking->round >= PATIENCE_ROUNDS &&
					    collector_now(taking->collector) > deadline))
			return NULL;
		if (taking->clock.timers.count)
			collector_wait(taking->collector,
				       collector_now(taking->collector) + ROUND_INTERVAL_NS, -1);
		if (is_complete(taking))
			return TAKE(taking->error);
	}
}

static struct error *take(struct taking taking)
{
	struct collector *collector = taking.collector;
	struct thread_reader reader = { .collector = collector, .selection = taking.selection };
	struct process_source *source = collector_source(collector);
	struct subscriber subscriber = { .on_sample = on_sample,
					 .context = &taking,
					 .is_in_haste = true };

	source->unsettle_threads(source);
	collector_subscribe(collector, &subscriber);

	struct error *error = race(&taking, &reader);
	cpu_clock_clear(&taking.clock);
	collector_unsubscribe(collector, &subscriber);
	thread_reader_clear(&reader);
	drop_ended(&taking);
	error_free(taking.error);

	/* This reads the threads' names. */
	collector_drain(collector);
	return error;
}

struct error *thread_stacks_take(struct collector *collector, enum frame_selection selection,
				 pid_t skipped, thread_stacks *threads)
{
	return take((struct taking){ .collector = collector,
				     .skipped = skipped,
				     .selection = selection,
				     .threads = threads });
}

struct error *thread_stacks_take_one(struct collector *collector, enum frame_selection selection,
				     pid_t pid, thread_stacks *threads)
{
	return take((struct taking){
		.collector = collector, .only = pid, .selection = selection, .threads = threads });
}

void thread_stacks_clear(thread_stacks *threads)
{
	vector_for_each(entry, threads)
		vector_free(&entry->python_frames);
	vector_free(threads);
}
