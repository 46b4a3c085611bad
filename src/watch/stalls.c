#include "watch/stalls.h"

#include "base/clock.h"
#include "runtime/cpython/cpython.h"
#include "snapshot/inspection.h"

#define CHECKS_PER_STALL 4
#define LONGEST_INTERVAL_NS (250 * NS_PER_MS)

/* A stall that goes on this much longer than it must is reported without waiting for its end. */
#define PATIENCE_NS (5 * NS_PER_SECOND)

/* A span whose stack has been looked at. */
struct suspect {
	struct stall_report report; /* `thread` is NULL while there is no stack to blame */
	uint64_t length_at_look;
	bool is_settled; /* reported, or found to be no stall */
	bool is_listed;
};

struct error *watch_stalls_start(struct watch_stalls *stalls)
{
	thread_stacks threads = { 0 };
	struct error *error = thread_stacks_take_one(stalls->collector, FRAMES_ALL, 0, &threads);

	vector_for_each(entry, &threads) {
		struct loop_signs signs = loop_signs_of(collector_stacks(stalls->collector), entry);
		struct stall_entry stuck = { { entry->status.pid, entry->status.tid, 0 },
					     { .space = entry->status.space,
					       .since = collector_now(stalls->collector) } };

		stalls->polls.has_loop |= signs.kind != LOOP_NONE;
		if (signs.kind && !signs.is_polling)
			stalls->marks.add(stalls->marks.context, &stuck);
	}
	thread_stacks_clear(&threads);
	return error;
}

void watch_stalls_consider(struct watch_stalls *stalls, const struct process *process)
{
	const struct python_runtime *python = cpython_of(process);

	stalls->has_python |= python != NULL;
	stalls->has_gil |= python && python->has_gil_head;
	if (!stalls->least_ns || stalls->pid_without_gil || !python || python->has_gil_head)
		return;
	log_warning(collector_logger(stalls->collector),
		    "stalls of the GIL are not seen in process %d, since that takes Python 3.7 or "
		    "later with glibc; record --mode gil shows its holders",
		    process->pid);
	stalls->pid_without_gil = process->pid;
}

static const struct thread_stack *find_thread(const thread_stacks *threads,
					      const struct stall_span *span)
{
	vector_for_each(entry, threads) {
		if (span->key.tid ? entry->status.tid == span->key.tid
				  : entry->detail.record.python.thread_state == span->mark.holder)
			return entry;
	}
	return NULL;
}

/* Whether a thread that is away from a poll is at work for the loop of that poll. It may instead
 * have left the loop, or never have had one. */
static bool is_in_callback(struct watch_stalls *stalls, const struct stall_span *span,
			   const struct thread_stack *entry)
{
	struct loop_signs signs = loop_signs_of(collector_stacks(stalls->collector), entry);

	if (signs.is_polling)
		return false;
	/* All of a thread's code holds up its hub, and has none of the hub's frames. */
	if (span->loop == LOOP_GEVENT)
		return !signs.is_gevent_pool;
	if (span->loop && !signs.kind && signs.is_in_greenlet)
		stalls->pid_with_greenlet = (pid_t)span->key.pid;
	if (!signs.kind || (!span->loop && span->timed_loops >> signs.kind & 1))
		return false;
	stalls->polls.has_loop = true;
	return true;
}

/* The thread runs on, so they are read and checked as for a dump. */
static struct error *read_locals(struct watch_stalls *stalls, const struct thread_stack *entry,
				 stack_locals *locals)
{
	struct snapshot_options options = { .with_locals = true };
	struct snapshot snapshot = { 0 };

	if (!vector_push(&snapshot.processes,
			 (struct process_snapshot){ .pid = (pid_t)entry->status.pid,
						    .space = entry->status.space }))
		return error_oom();

	struct process_snapshot *process = snapshot.processes.items;
	struct error *error = inspect_process(stalls->collector, &options, entry, 1, process);
	if (!error && process->threads.count) {
		*locals = process->threads.items->locals;
		process->threads.items->locals = (stack_locals){ 0 };
	}
	snapshot_clear(&snapshot);
	return error;
}

static bool is_still_open(const struct watch_stalls *stalls, const struct stall_span *span)
{
	struct stall_entry after = { .key = span->key };

	return stalls->marks.read(stalls->marks.context, &after) &&
	       after.mark.since == span->mark.since;
}

static struct error *look(struct watch_stalls *stalls, const struct stall_span *span,
			  struct suspect *suspect)
{
	struct collector *collector = stalls->collector;
	pid_t pid = (pid_t)span->key.pid;
	thread_stacks threads = { 0 };
	/* A loop is known by both its Python and its native frames. */
	struct error *error = thread_stacks_take_one(
		collector, span->key.tid ? FRAMES_ALL : stalls->selection, pid, &threads);
	const struct thread_stack *entry = find_thread(&threads, span);
	/* A stack from after the span would blame the wrong code. */
	bool is_open = is_still_open(stalls, span);

	if (is_open && entry && (!span->key.tid || is_in_callback(stalls, span, entry))) {
		struct event_stack *stack = &suspect->report.stack;

		suspect->report.thread = entry->thread;
		stack_locals_cut(&stack->locals, 0);
		*stack = (struct event_stack){ .id = entry->stack,
					       .python_count = entry->python_frames.count };
		if (stalls->with_locals && !error)
			error = read_locals(stalls, entry, &stack->locals);
		if (stack->locals.count && !is_still_open(stalls, span))
			stack_locals_cut(&stack->locals, 0);
	} else if (is_open && entry) {
		suspect->is_settled = true;
	}
	thread_stacks_clear(&threads);
	return error;
}

static void settle(struct watch_stalls *stalls, struct suspect *suspect, uint64_t length,
		   bool is_ongoing)
{
	if (!suspect->is_settled && suspect->report.thread && length >= stalls->least_ns) {
		suspect->report.stall.length_ns = length;
		suspect->report.stall.is_ongoing = is_ongoing;
		stalls->on_stall(stalls->context, &suspect->report);
	}
	suspect->is_settled = true;
}

static void forget(struct watch_stalls *stalls, struct suspect *suspect)
{
	stack_locals_cut(&suspect->report.stack.locals, 0);
	table_remove(&stalls->suspects, suspect);
}

/* Of a span that was open a moment before `now`. */
static uint64_t length_of(const struct stall_span *span, uint64_t now)
{
	uint64_t known_until = span->key.tid ? now : span->mark.confirmed_at;

	return span->mark.since && known_until > span->mark.since ? known_until - span->mark.since
								  : 0;
}

static void warn_if_missed(const struct watch_stalls *stalls, const struct stall_span *span,
			   const struct suspect *suspect)
{
	const struct stall_mark *mark = &span->mark;
	bool was_seen = suspect && suspect->report.since == mark->ended_since &&
			(suspect->report.thread || suspect->is_settled);

	if (mark->ended_at > (span->is_new ? 0 : stalls->read_at) && !was_seen)
		log_warning(collector_logger(stalls->collector),
			    "process %u may have stalled for %llu ms, which ended before stacktap "
			    "could take a stack",
			    span->key.pid, (mark->ended_at - mark->ended_since) / NS_PER_MS);
}

/* The first look is at half the least length, so that a stall that barely counts has a stack. The
 * second is at that length. */
static struct error *follow(struct watch_stalls *stalls, const struct stall_span *span,
			    uint64_t now, bool is_final)
{
	const struct stall_mark *mark = &span->mark;
	const struct process *process =
		processes_by_space(collector_processes(stalls->collector), mark->space);
	struct suspect *suspect = table_find(&stalls->suspects, &span->key, sizeof(span->key));
	bool has_ended = !process || process->ended_at;
	uint64_t length = length_of(span, process && has_ended ? process->ended_at : now);

	warn_if_missed(stalls, span, suspect);
	if (suspect && suspect->report.since == mark->ended_since)
		settle(stalls, suspect, mark->ended_at - mark->ended_since, false);
	if (suspect && suspect->report.since != mark->since) {
		/* If a later stall has overwritten its end, this much of it is certain. */
		settle(stalls, suspect, suspect->length_at_look, true);
		forget(stalls, TAKE(suspect));
	}
	if (has_ended || is_final) {
		if (suspect && process)
			settle(stalls, suspect, length, !has_ended);
		if (has_ended &&
		    !processes_by_pid(collector_processes(stalls->collector), (pid_t)span->key.pid))
			stalls->marks.forget(stalls->marks.context, &span->key);
		return NULL;
	}
	if (length < stalls->least_ns / 2)
		return NULL;
	suspect = table_ensure(&stalls->suspects, &span->key, sizeof(span->key), sizeof(*suspect));
	if (!suspect)
		return error_oom();
	suspect->is_listed = true;
	suspect->report.since = mark->since;
	suspect->report.stall.is_gil = !span->key.tid;

	bool is_overdue = length >= stalls->least_ns + PATIENCE_NS;
	if (!suspect->is_settled &&
	    (!suspect->length_at_look ||
	     (length >= stalls->least_ns && suspect->length_at_look < stalls->least_ns))) {
		TRY(look(stalls, span, suspect));
		suspect->length_at_look = length;
	}
	if (is_overdue)
		settle(stalls, suspect, length, true);
	return NULL;
}

static struct error *follow_all(struct watch_stalls *stalls, bool is_final)
{
	uint64_t now = collector_now(stalls->collector);

	if (!polls_read(&stalls->polls, &stalls->marks, collector_processes(stalls->collector),
			stalls->least_ns))
		return error_oom();

	uint64_t read_at = collector_now(stalls->collector);
	vector_for_each(span, &stalls->polls.spans)
		TRY(follow(stalls, span, now, is_final));
	stalls->read_at = read_at;
	table_for_each(struct suspect, suspect, &stalls->suspects) {
		if (suspect->is_listed)
			suspect->is_listed = false;
		else
			forget(stalls, suspect);
	}
	stalls->due_at = now + MIN(stalls->least_ns / CHECKS_PER_STALL, LONGEST_INTERVAL_NS);
	return NULL;
}

struct error *watch_stalls_check(struct watch_stalls *stalls)
{
	return follow_all(stalls, false);
}

struct error *watch_stalls_finish(struct watch_stalls *stalls)
{
	return follow_all(stalls, true);
}

static void count_if_not_python(void *count, struct process *process)
{
	*(size_t *)count += !cpython_of(process);
}

void watch_stalls_explain(const struct watch_stalls *stalls, struct watch_gaps *gaps)
{
	const struct polls *polls = &stalls->polls;
	size_t others = 0;

	gaps->is_total = !stalls->has_gil && !polls->has_loop;
	if (gaps->is_total && !stalls->has_python) {
		watch_gaps_add(
			gaps,
			"could not watch: stalls are timed only in CPython, and none was seen");
		return;
	}
	processes_visit(collector_processes(stalls->collector), count_if_not_python, &others);
	if (others)
		watch_gaps_add(gaps, "could not watch %zu process%s without CPython", others,
			       others == 1 ? "" : "es");
	if (stalls->pid_without_gil)
		watch_gaps_add(gaps,
			       "could not watch the GIL of process %d: that takes Python 3.7 or "
			       "later with glibc",
			       stalls->pid_without_gil);
	if (*polls->stranger)
		watch_gaps_add(gaps,
			       "could not watch what polls from %s: it is no loop of " LOOP_NAMES,
			       polls->stranger);
	else if (!polls->has_loop)
		watch_gaps_add(gaps, "could not watch an event loop: none of " LOOP_NAMES
				     " was seen to poll");
	if (stalls->pid_with_greenlet)
		watch_gaps_add(
			gaps,
			"could not watch the greenlets of process %d: one ran long while a loop "
			"did not poll, but its stack does not show whether that loop was running",
			stalls->pid_with_greenlet);
}

bool watch_stalls_hold_stacks(const struct watch_stalls *stalls)
{
	table_for_each(struct suspect, suspect, &stalls->suspects) {
		if (!suspect->is_settled)
			return true;
	}
	return false;
}

void watch_stalls_clear(struct watch_stalls *stalls)
{
	polls_clear(&stalls->polls);
	table_for_each(struct suspect, suspect, &stalls->suspects)
		forget(stalls, suspect);
}
