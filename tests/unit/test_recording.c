/* Recordings of replayed processes. The expected times are worked out from the scheduler's counters
 * by hand. The rate is 1 Hz and ticks are seconds apart, so each is due whatever the jitter.
 * More than 11.5 s between two is a gap. */
#include <stdio.h>

#include "profile/frames.h"
#include "profile/labels.h"
#include "record/recording.h"
#include "replay.h"
#include "snapshot/snapshots.h"

#define PID 10
#define OTHER_TID 11
#define PERIOD_NS NS_PER_SECOND

#define THREAD(id, ...)                \
	{                              \
		PID, (id), __VA_ARGS__ \
	}

static struct collector *collector;
static struct recording *recording;

static void start(struct replay *replay, enum recording_mode mode)
{
	assert_ok(collector_new(&replay->source, &(struct collector_options){ 0 }, &collector));
	assert_ok(processes_attach(collector_processes(collector), PID));
	assert_ok(recording_start(
		collector, &(struct recording_options){ .mode = mode, .rate_hz = 1 }, &recording));
}

static void tick(struct replay *replay, double seconds)
{
	replay_at(replay, seconds);
	recording_wait(recording, 0, -1);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* `expected` has a line for each row: its thread, its stack, its state and its seconds. */
static void assert_recorded(const char *expected)
{
	char rows[16][80];
	char text[sizeof(rows)] = "";
	struct profile_frames frames;
	struct profile *profile;
	size_t count = 0;

	recording_stop(recording);
	assert_ok(recording_harvest(recording, &profile));
	assert_ok(profile_frames_init(&frames, profile));
	table_for_each(struct profile_sample, sample, &profile->samples) {
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);
		const char *state = label_text(profile, sample->labels, LABEL_STATE);

		assert_int_equal(depth, 1);
		assert_in_range(count, 0, ARRAY_SIZE(rows) - 1);
		snprintf(rows[count++], sizeof(rows[0]), "%d %s %s%s%.6g\n",
			 (int)label_number(profile, sample->labels, LABEL_TID),
			 frames.all.items[profile_frames_at(&frames, *stack, &depth)].name, state,
			 *state ? " " : "",
			 (double)sample->values[profile_default_type(profile)] / NS_PER_SECOND);
	}
	qsort(rows, count, sizeof(rows[0]), by_text);
	for (char *end = text, (*row)[80] = rows; row < rows + count; row++)
		end = stpcpy(end, *row);
	profile_frames_clear(&frames);
	profile_free(profile);
	recording_free(recording);
	collector_free(collector);
	assert_string_equal(text, expected);
}

/* 14 s on the CPU, shared 3 to 1 by the samples, and 16 s asleep, shared evenly by the ticks. */
static void replay_work_and_sleep(struct replay *replay, enum recording_mode mode)
{
	replay_threads(replay, THREAD(PID, THREAD_RUNNING, .cpu = 100));
	start(replay, mode);
	replay_samples(replay, PID, PID, "compute", 9, PERIOD_NS);
	replay_threads(replay, THREAD(PID, THREAD_RUNNING, .cpu = 110));
	tick(replay, 10);
	replay_samples(replay, PID, PID, "parse", 3, PERIOD_NS);
	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "read_file", .cpu = 114, .sleeps = 1));
	tick(replay, 20);
	replay_threads(replay, THREAD(PID, THREAD_DISK, "take_lock", .cpu = 114, .sleeps = 2));
	tick(replay, 30);
}

static void wall_time_is_weighed_by_the_counters(void **state)
{
	replay_work_and_sleep(*state, MODE_WALL);
	assert_recorded("10 compute running 10.5\n"
			"10 parse running 3.5\n"
			"10 read_file sleeping 8\n"
			"10 take_lock disk 8\n");
}

static void off_cpu_time_is_the_rest_of_wall_time(void **state)
{
	replay_work_and_sleep(*state, MODE_OFF_CPU);
	assert_recorded("10 read_file sleeping 8\n10 take_lock disk 8\n");
}

static void cpu_time_is_the_samples_alone(void **state)
{
	replay_work_and_sleep(*state, MODE_CPU);
	assert_recorded("10 compute 9\n10 parse 3\n");
}

/* The kernel counts a wait only when it ends, which here is two ticks after it began. */
static void a_long_wait_for_a_cpu_is_counted_once(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_RUNNING, .cpu = 0));
	start(replay, MODE_WALL);
	replay_samples(replay, PID, PID, "compute", 2, PERIOD_NS);
	replay_threads(replay, THREAD(PID, THREAD_RUNNABLE, "parse", .cpu = 2, .preemptions = 1));
	tick(replay, 10);
	tick(replay, 20);
	replay_threads(replay,
		       THREAD(PID, THREAD_RUNNING, .cpu = 7, .queued = 23, .preemptions = 1));
	tick(replay, 30);
	assert_recorded("10 compute running 7\n10 parse runnable 23\n");
}

static void a_thread_counts_from_its_birth_to_its_last_sample(void **state)
{
	struct replay *replay = *state;
	const struct replayed_thread idle = THREAD(PID, THREAD_SLEEPING, .function = "take_lock");

	replay_threads(replay, idle);
	start(replay, MODE_WALL);
	replay_samples(replay, PID, OTHER_TID, "compute", 4, PERIOD_NS);
	replay_threads(replay, idle, THREAD(OTHER_TID, THREAD_RUNNING, .cpu = 4, .born = 6));
	tick(replay, 10);
	replay_samples(replay, PID, OTHER_TID, "parse", 3, PERIOD_NS);
	replay_threads(replay, idle);
	tick(replay, 20);
	assert_recorded("10 take_lock sleeping 20\n11 compute running 4\n11 parse running 3\n");
}

/* Ticks that are 3 s apart meet one in three of the threads that sleep for a second. */
static void a_thread_that_one_tick_met_stands_for_those_that_none_did(void **state)
{
	struct replay *replay = *state;
	const struct replayed_thread idle = THREAD(PID, THREAD_SLEEPING, .function = "take_lock");

	replay_threads(replay, idle);
	start(replay, MODE_WALL);
	replay_threads(replay, idle,
		       THREAD(OTHER_TID, THREAD_SLEEPING, "read_file", .queued = 0.5, .sleeps = 1,
			      .born = 2));
	tick(replay, 3);
	replay_threads(replay, idle);
	tick(replay, 6);
	assert_recorded("10 take_lock sleeping 6\n11 read_file sleeping 3\n");
}

/* Of two such threads, one happens to have a sample. */
static void a_brief_running_thread_has_the_time_of_its_samples(void **state)
{
	struct replay *replay = *state;
	const struct replayed_thread idle = THREAD(PID, THREAD_SLEEPING, .function = "take_lock");

	replay_threads(replay, idle);
	start(replay, MODE_WALL);
	replay_at(replay, 2.75);
	replay_samples(replay, PID, OTHER_TID, "compute", 1, PERIOD_NS);
	replay_threads(replay, idle, THREAD(OTHER_TID, THREAD_RUNNING, .cpu = 0.5, .born = 2.5),
		       THREAD(OTHER_TID + 1, THREAD_RUNNING, .cpu = 0.5, .born = 2.5));
	tick(replay, 3);
	replay_threads(replay, idle);
	tick(replay, 6);
	assert_recorded("10 take_lock sleeping 6\n11 compute running 1\n");
}

static void an_id_that_is_used_again_begins_afresh(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(OTHER_TID, THREAD_RUNNING, .cpu = 500));
	start(replay, MODE_WALL);
	replay_samples(replay, PID, OTHER_TID, "compute", 2, PERIOD_NS);
	replay_threads(replay,
		       THREAD(OTHER_TID, THREAD_SLEEPING, "read_file", .sleeps = 1, .born = 7));
	tick(replay, 10);
	assert_recorded("11 compute running 2\n11 read_file sleeping 3\n");
}

static void an_exec_from_a_thread_does_not_bring_its_time_along(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "take_lock", .cpu = 1, .sleeps = 1));
	start(replay, MODE_WALL);
	tick(replay, 10);
	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "read_file", .cpu = 6, .sleeps = 9,
				      .identity = OTHER_TID));
	tick(replay, 20);
	assert_recorded("10 read_file sleeping 10\n10 take_lock sleeping 10\n");
}

static void run_another_program(struct replay *replay)
{
	replay_change(replay, (struct process_change){ CHANGE_EXEC_BEGIN, .pid = PID });
	replay->source.scan_mappings(&replay->source, PID);
	replay_change(replay, (struct process_change){ CHANGE_EXEC_END, .pid = PID,
						       .space = replay_new_space(replay, PID) });
}

static void an_exec_between_the_drain_and_the_scan_loses_nothing(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "read_file", .sleeps = 1));
	start(replay, MODE_WALL);
	tick(replay, 10);
	replay->before_scan = run_another_program;
	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "take_lock", .sleeps = 2));
	tick(replay, 20);
	tick(replay, 30);
	assert_int_equal(processes_by_pid(collector_processes(collector), PID)->space, 2);
	assert_recorded("10 read_file sleeping 10\n10 take_lock sleeping 20\n");
}

static void a_stack_that_moved_while_it_was_read_is_a_marker(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "read_file", .is_restless = true));
	start(replay, MODE_WALL);
	tick(replay, 10);
	assert_recorded("10 [truncated: moving] sleeping 10\n");
}

static void a_process_that_blocks_keeps_its_time(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "read_file", .sleeps = 1));
	start(replay, MODE_WALL);
	tick(replay, 10);
	replay->is_blocked = true;
	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "take_lock", .sleeps = 2));
	tick(replay, 20);
	assert_recorded("10 [truncated: memory blocked] sleeping 10\n10 read_file sleeping 10\n");
}

/* Of the 100 s, it ran for 4, queued for 6, and has been in its last sleep for 20. */
static void replay_gap(struct replay *replay, enum recording_mode mode)
{
	const struct replayed_thread idle =
		THREAD(OTHER_TID, THREAD_SLEEPING, .function = "take_lock");

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, "read_file", .sleeps = 1), idle);
	start(replay, mode);
	tick(replay, 10);
	replay_at(replay, 50);
	replay_samples(replay, PID, PID, "compute", 4, PERIOD_NS);
	replay_threads(replay,
		       THREAD(PID, THREAD_SLEEPING, "parse", .cpu = 4, .queued = 6, .sleeps = 5,
			      .off_cpu = 20),
		       idle);
	tick(replay, 110);
}

static void a_gap_is_marked_where_nothing_is_known_of_it(void **state)
{
	replay_gap(*state, MODE_WALL);
	assert_recorded("10 [not observed] runnable 6\n"
			"10 [not observed] sleeping 70\n"
			"10 compute running 4\n"
			"10 parse sleeping 20\n"
			"10 read_file sleeping 10\n"
			"11 take_lock sleeping 110\n");
}

static void a_gap_counts_as_the_samples_that_it_lacks(void **state)
{
	struct profile *profile;

	replay_gap(*state, MODE_OFF_CPU);
	assert_ok(recording_harvest(recording, &profile));
	assert_in_range(recording_counts(recording)->by_cause[CAUSE_NOT_OBSERVED], 75, 76);
	assert_int_equal(recording_counts(recording)->gap_ns, SECONDS(100));
	assert_non_null(strstr(profile_string(profile, *profile->comments.items), " 100.00 s"));
	profile_free(profile);
	assert_recorded("");
}

static void running_time_whose_samples_were_lost_is_marked(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_RUNNING, .cpu = 0));
	start(replay, MODE_WALL);
	replay_samples(replay, PID, PID, "compute", 30, PERIOD_NS);
	replay_threads(replay, THREAD(PID, THREAD_RUNNING, .cpu = 100));
	tick(replay, 100);
	assert_recorded("10 [not observed] running 70\n10 compute running 30\n");
}

static void end_at_60(struct replay *replay)
{
	uint64_t space = processes_by_pid(collector_processes(collector), PID)->space;

	replay_at(replay, 60);
	replay_change(replay, (struct process_change){ CHANGE_EXIT, .pid = PID, .space = space });
	replay->threads.count = 0;
}

/* The first thread lived as long as its process. The other is known to only up to its sample. */
static void threads_that_end_in_a_gap_get_the_time_that_is_known(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, .function = "read_file"),
		       THREAD(OTHER_TID, THREAD_SLEEPING, .function = "take_lock"));
	start(replay, MODE_WALL);
	tick(replay, 10);
	replay_at(replay, 30);
	replay_samples(replay, PID, OTHER_TID, "compute", 1, PERIOD_NS);
	collector_drain(collector);
	end_at_60(replay);
	tick(replay, 100);
	assert_recorded("10 [not observed] sleeping 50\n"
			"10 read_file sleeping 10\n"
			"11 [not observed] sleeping 19\n"
			"11 compute running 1\n"
			"11 take_lock sleeping 10\n");
}

static void hold_up_past_the_end(struct replay *replay)
{
	end_at_60(replay);
	replay_at(replay, 100);
}

static void a_gap_between_the_drain_and_the_scan_loses_no_time(void **state)
{
	struct replay *replay = *state;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, .function = "read_file"));
	start(replay, MODE_WALL);
	tick(replay, 10);
	replay->before_scan = hold_up_past_the_end;
	tick(replay, 20);
	assert_recorded("10 [not observed] sleeping 50\n10 read_file sleeping 10\n");
}

static void samples_that_come_after_their_thread_has_gone_count_once(void **state)
{
	struct replay *replay = *state;
	const struct replayed_thread idle = THREAD(PID, THREAD_SLEEPING, .function = "take_lock");

	replay_threads(replay, idle, THREAD(OTHER_TID, THREAD_RUNNING, .cpu = 0));
	start(replay, MODE_WALL);
	replay_threads(replay, idle, THREAD(OTHER_TID, THREAD_RUNNING, .cpu = 2));
	tick(replay, 2);
	replay_threads(replay, idle);
	tick(replay, 4);
	replay_at(replay, 1);
	replay_samples(replay, PID, OTHER_TID, "compute", 2, PERIOD_NS);
	tick(replay, 6);
	assert_recorded("10 take_lock sleeping 6\n11 compute running 2\n");
}

/* The snapshot's own timer is far quicker, and its samples come through the same ring. */
static void a_snapshot_neither_ends_a_recording_nor_adds_to_it(void **state)
{
	struct replay *replay = *state;
	struct snapshot snapshot = { 0 };
	struct shaping *shaping;

	replay_threads(replay, THREAD(PID, THREAD_SLEEPING, .function = "take_lock"));
	start(replay, MODE_CPU);
	replay_samples(replay, PID, OTHER_TID, "compute", 2, PERIOD_NS);
	replay_samples(replay, PID, OTHER_TID, "compute", 50, PERIOD_NS / 5000);

	assert_ok(shaping_new(&shaping));
	assert_ok(snapshot_take(collector, &(struct snapshot_options){ 0 }, &snapshot));
	assert_ok(snapshot_name(collector, shaping, &snapshot));
	assert_int_equal(snapshot.processes.count, 1);
	assert_string_equal(snapshot.processes.items->threads.items->frames.items->name,
			    "take_lock");
	snapshot_clear(&snapshot);
	shaping_free(shaping);

	replay_samples(replay, PID, OTHER_TID, "parse", 3, PERIOD_NS);
	assert_recorded("11 compute 2\n11 parse 3\n");
}

static void ended_processes_are_freed_under_lasting_overload(void **state)
{
	struct replay *replay = *state;
	const int children = 100;
	int kept = 0;

	start(replay, MODE_CPU);
	replay->is_overloaded = true;
	for (pid_t child = 100; child < 100 + children; child++) {
		uint64_t space = replay_new_space(replay, child);

		replay_change(replay, (struct process_change){ CHANGE_FORK, .pid = child,
							       .space = space, .parent_space = 1 });
		replay_change(replay,
			      (struct process_change){ CHANGE_EXIT, .pid = child, .space = space });
		replay_samples(replay, PID, PID, "compute", 1, PERIOD_NS);
		tick(replay, child);
	}
	for (uint64_t space = 2; space <= replay->last_space; space++)
		kept += processes_by_space(collector_processes(collector), space) != NULL;
	assert_in_range(kept, 1, 3);
	recording_free(recording);
	collector_free(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		replay_test(ended_processes_are_freed_under_lasting_overload),
		replay_test(wall_time_is_weighed_by_the_counters),
		replay_test(off_cpu_time_is_the_rest_of_wall_time),
		replay_test(cpu_time_is_the_samples_alone),
		replay_test(a_long_wait_for_a_cpu_is_counted_once),
		replay_test(a_thread_counts_from_its_birth_to_its_last_sample),
		replay_test(a_thread_that_one_tick_met_stands_for_those_that_none_did),
		replay_test(a_brief_running_thread_has_the_time_of_its_samples),
		replay_test(an_id_that_is_used_again_begins_afresh),
		replay_test(an_exec_from_a_thread_does_not_bring_its_time_along),
		replay_test(an_exec_between_the_drain_and_the_scan_loses_nothing),
		replay_test(a_stack_that_moved_while_it_was_read_is_a_marker),
		replay_test(a_process_that_blocks_keeps_its_time),
		replay_test(a_gap_is_marked_where_nothing_is_known_of_it),
		replay_test(a_gap_counts_as_the_samples_that_it_lacks),
		replay_test(running_time_whose_samples_were_lost_is_marked),
		replay_test(threads_that_end_in_a_gap_get_the_time_that_is_known),
		replay_test(a_gap_between_the_drain_and_the_scan_loses_no_time),
		replay_test(samples_that_come_after_their_thread_has_gone_count_once),
		replay_test(a_snapshot_neither_ends_a_recording_nor_adds_to_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
