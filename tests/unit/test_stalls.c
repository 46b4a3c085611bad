/* From replayed marks to reports of stalls, which here must last 4 s. Times are in seconds. */
#include <stdio.h>

#include "replay.h"
#include "watch/stalls.h"

#define PID 10
#define HOLDER_TID 11
#define HOLDER_STATE 0x7000
#define AT(seconds) (REPLAY_START + SECONDS(seconds))

static struct watch_stalls stalls;
static struct stall_entry span;
static bool has_span;
static bool ends_when_looked_at;
static char reported[256];

static bool read_all(void *context, stall_entries *entries)
{
	(void)context;
	entries->count = 0;
	return !has_span || vector_push(entries, span);
}

static bool read_one(void *context, struct stall_entry *entry)
{
	(void)context;
	*entry = span;
	if (ends_when_looked_at)
		entry->mark.since = 0;
	return has_span;
}

static void forget(void *context, const struct stall_key *key)
{
	(void)context;
	(void)key;
	has_span = false;
}

static void on_stall(void *context, struct stall_report *report)
{
	frame_list frames = { 0 };

	(void)context;
	assert_true(stacks_expand(collector_stacks(stalls.collector), report->stack.id, FRAMES_ALL,
				  &frames));
	snprintf(reported + strlen(reported), sizeof(reported) - strlen(reported),
		 "%d in %s from %g for %g%s; ", report->thread->tid, frames.items->name,
		 (double)(report->since - REPLAY_START) / NS_PER_SECOND,
		 (double)report->stall.length_ns / NS_PER_SECOND,
		 report->stall.is_ongoing ? " and on" : "");
	vector_free(&frames);
}

static void hold_in(struct replay *replay, const char *function)
{
	replay_threads(
		replay, { PID, PID, THREAD_SLEEPING, .function = "take_lock" },
		{ PID, HOLDER_TID, THREAD_SLEEPING, function, .thread_state = HOLDER_STATE });
}

/* A hold of the GIL begins at 1 s. */
static void start(struct replay *replay)
{
	struct collector_options options = { .capture.logger = &replay->logger };

	stalls = (struct watch_stalls){
		.marks = { .read_all = read_all, .read = read_one, .forget = forget },
		.least_ns = SECONDS(4),
		.on_stall = on_stall
	};
	assert_ok(collector_new(&replay->source, &options, &stalls.collector));
	assert_ok(processes_attach(collector_processes(stalls.collector), PID));
	hold_in(replay, "compute");
	span = (struct stall_entry){ { PID, 0, 0 },
				     { .space = 1, .since = AT(1), .holder = HOLDER_STATE } };
	has_span = true;
	ends_when_looked_at = false;
	*reported = '\0';
}

static void check_at(struct replay *replay, double seconds)
{
	replay_at(replay, seconds);
	span.mark.confirmed_at = replay->now;
	collector_drain(stalls.collector);
	assert_ok(watch_stalls_check(&stalls));
}

/* BPF keeps the ends only of a span that was long enough. */
static void end_span(double seconds)
{
	if (AT(seconds) - span.mark.since >= stalls.least_ns) {
		span.mark.ended_since = span.mark.since;
		span.mark.ended_at = AT(seconds);
	}
	span.mark.since = 0;
}

static void assert_reported(const struct replay *replay, const char *reports, const char *warnings)
{
	assert_ok(watch_stalls_finish(&stalls));
	watch_stalls_clear(&stalls);
	collector_free(stalls.collector);
	assert_string_equal(reported, reports);
	assert_string_equal(replay->warnings, warnings);
}

static void a_stall_has_its_whole_length_and_the_stack_at_the_limit(void **state)
{
	struct replay *replay = *state;

	start(replay);
	check_at(replay, 3);
	hold_in(replay, "parse");
	check_at(replay, 5);
	hold_in(replay, "read_file");
	check_at(replay, 6);
	end_span(6.25);
	check_at(replay, 7);
	assert_reported(replay, "11 in parse from 1 for 5.25; ", "");
}

static void a_stall_that_barely_counts_has_the_stack_from_half_way(void **state)
{
	struct replay *replay = *state;

	start(replay);
	check_at(replay, 3);
	end_span(5);
	hold_in(replay, "parse");
	check_at(replay, 5.5);
	assert_reported(replay, "11 in compute from 1 for 4; ", "");
}

static void a_shorter_span_is_no_stall(void **state)
{
	struct replay *replay = *state;

	start(replay);
	check_at(replay, 4.5);
	end_span(4.999);
	check_at(replay, 6);
	assert_reported(replay, "", "");
}

static void an_endless_stall_is_reported_once(void **state)
{
	struct replay *replay = *state;

	start(replay);
	check_at(replay, 9.5);
	assert_string_equal(reported, "");
	check_at(replay, 10);
	check_at(replay, 20);
	assert_reported(replay, "11 in compute from 1 for 9 and on; ", "");
}

static void a_stack_from_after_the_stall_is_not_blamed(void **state)
{
	struct replay *replay = *state;

	start(replay);
	ends_when_looked_at = true;
	check_at(replay, 5);
	end_span(5.5);
	check_at(replay, 6);
	assert_reported(replay, "",
			"process 10 may have stalled for 4500 ms, which ended before stacktap "
			"could take a stack\n");
}

static void a_thread_that_runs_no_loop_may_stay_away_from_its_poll(void **state)
{
	struct replay *replay = *state;

	start(replay);
	span.key.tid = HOLDER_TID;
	check_at(replay, 5);
	end_span(8);
	check_at(replay, 9);
	assert_reported(replay, "", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		replay_test(a_stall_has_its_whole_length_and_the_stack_at_the_limit),
		replay_test(a_stall_that_barely_counts_has_the_stack_from_half_way),
		replay_test(a_shorter_span_is_no_stall),
		replay_test(an_endless_stall_is_reported_once),
		replay_test(a_stack_from_after_the_stall_is_not_blamed),
		replay_test(a_thread_that_runs_no_loop_may_stay_away_from_its_poll),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
