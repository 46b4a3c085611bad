/* The table of processes, under replayed forks, execs, exits and mappings. */
#include <stdio.h>

#include "process/processes.h"
#include "replay.h"

#define PARENT 10
#define CHILD 11
#define FLOOD_PAGE 0x1000

static struct processes *processes;
static char told[512];

PRINTF_LIKE(1) static void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(told + strlen(told), sizeof(told) - strlen(told), format, arguments);
	va_end(arguments);
}

static void on_started(void *context, struct process *process, const struct process *parent)
{
	(void)context;
	note("%s %d/%d; ", parent ? "forked" : "started", process->pid, (int)process->space);
}

static void on_mapped(void *context, struct process *process, const struct mapping *mapping)
{
	(void)context;
	note("mapped %d/%d %s; ", process->pid, (int)process->space, mapping->file->path);
}

static void on_removing(void *context, struct process *process)
{
	(void)context;
	note("removed %d/%d; ", process->pid, (int)process->space);
}

static void on_file_closing(void *context, struct mapped_file *file)
{
	(void)context;
	(void)file;
}

static void on_change(void *context, const struct process_change *change)
{
	(void)context;
	processes_apply(processes, change);
}

/* `expected` is what the observer is told since the last call. A process is written PID/SPACE. */
static void assert_told(struct replay *replay, const char *expected)
{
	replay->source.drain(&replay->source, &(struct stream_sink){ .on_change = on_change });
	processes_tidy(processes, replay->now);
	assert_string_equal(told, expected);
	*told = '\0';
}

/* `expected` has each mapping's file and pages. */
static void assert_mapped(pid_t pid, const char *expected)
{
	char text[256] = "";

	vector_for_each(mapping, &processes_by_pid(processes, pid)->mappings)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s %x-%x; ",
			 mapping->file->path, (unsigned int)(mapping->start / PAGE_BYTES),
			 (unsigned int)(mapping->end / PAGE_BYTES));
	assert_string_equal(text, expected);
}

static void start(struct replay *replay)
{
	static const struct process_observer observer = { on_started,  on_mapped,       NULL,
							  on_removing, on_file_closing, NULL };

	*told = '\0';
	replay->source.file_worker = worker_new();
	processes = processes_new(&replay->source, &observer, &replay->logger);
	assert_non_null(processes);
	assert_ok(processes_attach(processes, PARENT));
	assert_told(replay, "started 10/1; mapped 10/1 /program; ");
	replay_at(replay, 1);
}

static void stop(struct replay *replay)
{
	processes_free(processes);
	worker_free(replay->source.file_worker);
}

static void map(struct replay *replay, pid_t pid, const char *path, uint64_t page, uint64_t pages)
{
	struct mapping_change mapping = { page * PAGE_BYTES, (page + pages) * PAGE_BYTES,
					  .inode = (ino_t)path[1], .path = path };

	replay_change(replay,
		      (struct process_change){ CHANGE_MAP, .pid = pid, .mapping = mapping });
}

static void fork_child(struct replay *replay)
{
	replay_change(replay, (struct process_change){ CHANGE_FORK, .pid = CHILD,
						       .space = replay_new_space(replay, CHILD),
						       .parent_space = 1 });
}

static void end(struct replay *replay, pid_t pid, uint64_t space)
{
	replay_change(replay, (struct process_change){ CHANGE_EXIT, .pid = pid, .space = space });
}

static void a_child_has_the_mappings_of_the_moment_of_its_fork(void **state)
{
	struct replay *replay = *state;

	start(replay);
	map(replay, PARENT, "/before", 0x500, 3);
	fork_child(replay);
	map(replay, PARENT, "/after", 0x600, 1);
	map(replay, CHILD, "/own", 0x501, 1);
	assert_told(replay,
		    "mapped 10/1 /before; forked 11/2; mapped 10/1 /after; mapped 11/2 /own; ");
	assert_mapped(PARENT, "/program 401-402; /before 500-503; /after 600-601; ");
	assert_mapped(CHILD, "/program 401-402; /before 500-501; /own 501-502; /before 502-503; ");
	assert_int_equal(replay->mapping_scan_count, 1);
	stop(*state);
}

static void an_exec_begins_a_space_with_only_the_new_mappings(void **state)
{
	struct replay *replay = *state;

	start(replay);
	replay_change(replay, (struct process_change){ CHANGE_EXEC_BEGIN, .pid = PARENT });
	map(replay, PARENT, "/next", 0x700, 1);
	map(replay, PARENT, "/loader", 0x800, 1);
	assert_told(replay, "");
	replay_change(replay, (struct process_change){ CHANGE_EXEC_END, .pid = PARENT,
						       .space = replay_new_space(replay, PARENT) });
	assert_told(replay, "started 10/2; ");
	assert_mapped(PARENT, "/next 700-701; /loader 800-801; ");
	assert_true(processes_by_pid(processes, PARENT)->mappings.items[0].file->is_executable);
	assert_false(processes_by_pid(processes, PARENT)->mappings.items[1].file->is_executable);
	replay_at(replay, 2.5);
	assert_told(replay, "removed 10/1; ");
	stop(*state);
}

static void an_ended_process_lingers_for_its_last_samples(void **state)
{
	struct replay *replay = *state;
	struct member member;

	start(replay);
	end(replay, PARENT, 1);
	replay_at(replay, 2);
	assert_told(replay, "");
	assert_int_equal(processes_alive(processes), 0);
	assert_int_equal(processes_for_sample(processes, 1, PARENT)->ended_at,
			 REPLAY_START + SECONDS(1));
	replay_at(replay, 2.001);
	assert_told(replay, "removed 10/1; ");
	assert_false(replay->source.find_member(&replay->source, PARENT, &member));
	stop(*state);
}

static void a_late_exit_does_not_end_the_next_owner_of_the_id(void **state)
{
	struct replay *replay = *state;

	start(replay);
	fork_child(replay);
	fork_child(replay);
	end(replay, CHILD, 2);
	assert_told(replay, "forked 11/2; forked 11/3; ");
	replay_at(replay, 3);
	assert_told(replay, "removed 11/2; ");
	assert_int_equal(processes_by_pid(processes, CHILD)->space, 3);
	stop(*state);
}

static void changes_from_before_an_attachment_are_not_applied(void **state)
{
	struct replay *replay = *state;

	start(replay);
	fork_child(replay);
	map(replay, CHILD, "/unloaded", 0x500, 1);
	replay_at(replay, 2);
	assert_ok(processes_attach(processes, CHILD));
	assert_told(replay, "started 11/2; mapped 11/2 /program; ");
	assert_mapped(CHILD, "/program 401-402; ");
	stop(*state);
}

static void run_program(struct replay *replay, const char *path)
{
	replay_change(replay, (struct process_change){ CHANGE_EXEC_BEGIN, .pid = PARENT });
	map(replay, PARENT, path, 0x700, 1);
	replay_change(replay, (struct process_change){ CHANGE_EXEC_END, .pid = PARENT,
						       .space = replay_new_space(replay, PARENT) });
}

static void a_space_that_is_met_ahead_of_its_changes_outlasts_them(void **state)
{
	struct replay *replay = *state;

	start(replay);
	run_program(replay, "/wrapper");
	run_program(replay, "/next");
	replay_at(replay, 1.5);

	const struct process *present = processes_for_present(processes, 3, PARENT);
	assert_told(replay, "started 10/3; ");
	assert_true(processes_for_sample(processes, 2, PARENT)->ended_at);
	assert_told(replay, "started 10/2; mapped 10/3 /program; ");
	assert_ptr_equal(processes_by_pid(processes, PARENT), present);
	assert_mapped(PARENT, "/program 401-402; ");
	replay_at(replay, 3);
	assert_told(replay, "removed 10/1; removed 10/2; ");
	stop(*state);
}

static void lost_changes_are_made_up_for(void **state)
{
	struct replay *replay = *state;

	start(replay);
	replay->source.forget_space(&replay->source, PARENT, 1);
	replay_new_space(replay, CHILD);
	replay_change(replay, (struct process_change){ .type = CHANGE_LOST });
	assert_told(replay, "started 11/2; ");
	assert_null(processes_by_pid(processes, PARENT));
	assert_told(replay, "mapped 11/2 /program; ");
	stop(*state);
}

static void mappings_are_read_again_at_most_once_a_second(void **state)
{
	struct replay *replay = *state;

	start(replay);
	replay_at(replay, 0.999);
	processes_request_scan(processes, processes_by_pid(processes, PARENT));
	assert_told(replay, "");
	assert_int_equal(replay->mapping_scan_count, 1);
	replay_at(replay, 1);
	assert_told(replay, "");
	assert_int_equal(replay->mapping_scan_count, 2);
	stop(*state);
}

static void map_nameless(struct replay *replay, pid_t pid, unsigned int count, bool is_from_scan)
{
	for (uint64_t page = FLOOD_PAGE; page < FLOOD_PAGE + count; page++) {
		struct mapping_change mapping = { page * PAGE_BYTES, (page + 1) * PAGE_BYTES,
						  .inode = page, .path = "/memfd:x (deleted)" };

		replay_change(replay,
			      (struct process_change){ CHANGE_MAP, .pid = pid, .mapping = mapping,
						       .is_from_scan = is_from_scan });
	}
}

static unsigned int count_openings(struct replay *replay)
{
	replay->opening_count = 0;
	replay->source.drain(&replay->source, &(struct stream_sink){ .on_change = on_change });
	return replay->opening_count;
}

static bool is_in_doubt(pid_t pid, uint64_t page)
{
	return processes_may_have_missed(
		processes,
		mappings_find(&processes_by_pid(processes, pid)->mappings, page * PAGE_BYTES));
}

static void a_flood_of_files_is_skipped_and_later_made_up_for(void **state)
{
	struct replay *replay = *state;

	start(replay);
	fork_child(replay);
	replay->opening_ns = NS_PER_MS;
	map_nameless(replay, PARENT, 5000, false);
	assert_in_range(count_openings(replay), 200, 250);
	assert_false(is_in_doubt(PARENT, FLOOD_PAGE));
	assert_true(is_in_doubt(PARENT, FLOOD_PAGE + 4999));
	assert_true(processes_by_pid(processes, PARENT)->wants_scan);

	map_nameless(replay, CHILD, 100, false);
	assert_int_equal(count_openings(replay), 100);
	map_nameless(replay, PARENT, 5000, true);
	assert_int_equal(count_openings(replay), 0);

	replay_at(replay, 2.5);
	map_nameless(replay, PARENT, 5000, true);
	assert_int_equal(count_openings(replay), 5000);
	assert_false(is_in_doubt(PARENT, FLOOD_PAGE + 4999));
	stop(*state);
}

static void a_flood_that_is_seen_late_still_spares_the_next_scan(void **state)
{
	struct replay *replay = *state;

	start(replay);
	replay->opening_ns = NS_PER_MS;
	map_nameless(replay, PARENT, 1000, false);
	replay_at(replay, 5);
	assert_in_range(count_openings(replay), 200, 250);
	map_nameless(replay, PARENT, 1000, true);
	assert_int_equal(count_openings(replay), 0);
	stop(*state);
}

static void a_few_slow_files_are_no_flood(void **state)
{
	struct replay *replay = *state;

	start(replay);
	replay->opening_ns = 90 * NS_PER_MS;
	map_nameless(replay, PARENT, 150, false);
	assert_int_equal(count_openings(replay), 150);
	stop(*state);
}

static void do_nothing(struct job *job)
{
	(void)job;
}

static void a_process_that_blocks_is_left_alone_for_30_seconds(void **state)
{
	struct replay *replay = *state;
	struct job job = { do_nothing, do_nothing };

	start(replay);
	replay->is_blocked = true;
	assert_false(processes_run_job(processes, processes_by_pid(processes, PARENT), &job));
	replay->is_blocked = false;
	replay_at(replay, 31);
	assert_false(processes_run_job(processes, processes_by_pid(processes, PARENT), &job));
	assert_int_equal(replay->job_count, 1);
	replay_at(replay, 31.001);
	assert_true(processes_run_job(processes, processes_by_pid(processes, PARENT), &job));
	assert_string_equal(replay->warnings,
			    "reading process 10 blocks, so its frames may lack names\n");
	stop(*state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		replay_test(a_child_has_the_mappings_of_the_moment_of_its_fork),
		replay_test(an_exec_begins_a_space_with_only_the_new_mappings),
		replay_test(an_ended_process_lingers_for_its_last_samples),
		replay_test(a_late_exit_does_not_end_the_next_owner_of_the_id),
		replay_test(changes_from_before_an_attachment_are_not_applied),
		replay_test(a_space_that_is_met_ahead_of_its_changes_outlasts_them),
		replay_test(lost_changes_are_made_up_for),
		replay_test(mappings_are_read_again_at_most_once_a_second),
		replay_test(a_flood_of_files_is_skipped_and_later_made_up_for),
		replay_test(a_flood_that_is_seen_late_still_spares_the_next_scan),
		replay_test(a_few_slow_files_are_no_flood),
		replay_test(a_process_that_blocks_is_left_alone_for_30_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
