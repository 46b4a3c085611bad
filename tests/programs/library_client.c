/* Checks the promises of stacktap.h on two copies of dump/hung.py, the first of which it kills.
 * It prints nothing unless one is broken.
 *
 * usage: library_client PID PID PROFILE */
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stacktap.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MAIN,
	DEBIT,
	CREDIT,
	WORKER,
	THREAD_COUNT
};

static void expect_error(struct stacktap_error *error, int code, const char *words)
{
	assert(error && stacktap_error_code(error) == code);
	assert(strstr(stacktap_error_cause(error), words) && stacktap_error_cure(error));
	stacktap_error_free(error);
}

static int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static struct stacktap_stack *stack_of(struct stacktap_snapshot *snapshot, size_t index,
				       const struct stacktap_shaping *shaping)
{
	struct stacktap_stack *stack;

	assert(!stacktap_snapshot_stack(snapshot, index, shaping, &stack));
	return stack;
}

static void check_threads(struct stacktap_snapshot *snapshot, pid_t pid)
{
	const struct stacktap_thread *debit = stacktap_snapshot_thread(snapshot, DEBIT);
	struct stacktap_stack *untouched = NULL;

	assert(stacktap_snapshot_size(snapshot) == THREAD_COUNT);
	assert(stacktap_thread_id(stacktap_snapshot_thread(snapshot, MAIN)) == pid);
	assert(strcmp(stacktap_thread_name(debit), "debit") == 0);
	assert(stacktap_thread_state(debit) == STACKTAP_STATE_SLEEPING);
	assert(stacktap_thread_gil(debit) == STACKTAP_GIL_RELEASED);
	assert(!stacktap_snapshot_thread(snapshot, THREAD_COUNT));
	expect_error(stacktap_snapshot_stack(snapshot, THREAD_COUNT, NULL, &untouched), ERANGE,
		     "no thread");
	assert(!untouched);
}

static void check_comparing(const struct stacktap_stack *debit, const struct stacktap_stack *credit,
			    const struct stacktap_stack *worker)
{
	const struct stacktap_frame *root = stacktap_stack_frame(debit, 0);
	size_t size = stacktap_stack_size(debit);
	const struct stacktap_frame *leaf = stacktap_stack_frame(debit, size - 1);

	assert(stacktap_stack_equal(debit, credit) && !stacktap_stack_equal(debit, worker));
	assert(stacktap_stack_hash(debit) == stacktap_stack_hash(credit));
	assert(stacktap_stack_hash(debit) != stacktap_stack_hash(worker));
	assert(stacktap_frame_equal(root, stacktap_stack_frame(worker, 0)));
	assert(stacktap_frame_hash(root) == stacktap_frame_hash(stacktap_stack_frame(worker, 0)));
	assert(!stacktap_frame_equal(root, leaf));
	assert(stacktap_frame_hash(root) != stacktap_frame_hash(leaf));
	assert(stacktap_frame_kind(root) == STACKTAP_KIND_PYTHON && stacktap_frame_line(root));
	assert(strcmp(stacktap_frame_name(root), "Thread._bootstrap") == 0);
	assert(strstr(stacktap_frame_file(root), "/threading.py") && !*stacktap_frame_module(root));
	assert(stacktap_frame_kind(leaf) == STACKTAP_KIND_KERNEL);
	assert(!stacktap_stack_frame(debit, size));
}

static void check_managed_frames(pid_t pid)
{
	struct stacktap_snapshot *snapshot;

	assert(!stacktap_snapshot_take(pid, STACKTAP_FRAMES_MANAGED, &snapshot));

	struct stacktap_stack *stack = stack_of(snapshot, CREDIT, NULL);
	assert(stacktap_stack_size(stack) > 1);
	for (size_t i = 0; i < stacktap_stack_size(stack); i++)
		assert(stacktap_frame_kind(stacktap_stack_frame(stack, i)) == STACKTAP_KIND_PYTHON);
	stacktap_stack_free(stack);
	stacktap_snapshot_free(snapshot);
}

/* The first process is named after its end, and all stacks are used after their snapshots'. */
static void check_snapshots(pid_t killed, pid_t other, struct stacktap_shaping *shaping)
{
	struct stacktap_snapshot *first;
	struct stacktap_snapshot *second;

	assert(!stacktap_snapshot_take(killed, STACKTAP_FRAMES_MIXED, &first));
	assert(!stacktap_snapshot_take(other, STACKTAP_FRAMES_MIXED, &second));
	check_threads(first, killed);
	kill(killed, SIGKILL);
	while (kill(killed, 0) == 0)
		usleep(1000);

	struct stacktap_stack *stacks[] = { stack_of(first, DEBIT, shaping),
					    stack_of(first, DEBIT, NULL),
					    stack_of(second, CREDIT, NULL),
					    stack_of(second, WORKER, NULL) };
	stacktap_snapshot_free(first);
	stacktap_snapshot_free(second);
	check_managed_frames(other);
	assert(strcmp(stacktap_frame_name(stacktap_stack_frame(stacks[0], 0)), "block_on") == 0);
	check_comparing(stacks[1], stacks[2], stacks[3]);
	for (size_t i = 0; i < sizeof(stacks) / sizeof(*stacks); i++)
		stacktap_stack_free(stacks[i]);
}

static void check_own_snapshot(void)
{
	struct stacktap_snapshot *snapshot;
	bool has_main = false;

	assert(!stacktap_snapshot_take(getpid(), STACKTAP_FRAMES_NATIVE, &snapshot));

	struct stacktap_stack *stack = stack_of(snapshot, MAIN, NULL);
	for (size_t i = 0; i < stacktap_stack_size(stack); i++)
		has_main |=
			strcmp(stacktap_frame_name(stacktap_stack_frame(stack, i)), "main") == 0;
	assert(has_main);
	stacktap_stack_free(stack);
	stacktap_snapshot_free(snapshot);
}

static void check_recording(pid_t pid, const struct stacktap_shaping *shaping, const char *path)
{
	const char *const labels[] = { "runner=run:self._name", NULL };
	const char *const bad[] = { labels[0], "a=f", NULL };
	struct stacktap_recording *recording;
	struct stacktap_profile *profile;

	expect_error(stacktap_recording_start(pid, 0, 99, 0, &recording), EINVAL, "stacktap_mode");
	expect_error(stacktap_recording_start(pid, 0, 0, 10001, &recording), EINVAL, "rate");
	expect_error(stacktap_recording_start_with(pid, 0, 0, 0, 8, NULL, &recording), EINVAL,
		     "flag");
	expect_error(stacktap_recording_start_with(pid, 0, 0, 0, STACKTAP_TASKS, NULL, &recording),
		     EINVAL, "suspended tasks");
	expect_error(
		stacktap_recording_start_with(pid, 0, 0, 0, STACKTAP_REQUESTS, bad, &recording),
		EINVAL, "column 4");
	assert(!stacktap_recording_start_with(pid, STACKTAP_FRAMES_PYTHON, STACKTAP_MODE_WALL, 0,
					      STACKTAP_REQUESTS | STACKTAP_TASKS, labels,
					      &recording));
	assert(stacktap_recording_run(recording, 50));
	assert(!stacktap_recording_finish(recording, &profile));
	assert(!stacktap_recording_run(recording, 50));
	expect_error(stacktap_recording_finish(recording, &profile), EINVAL, "finished");
	stacktap_recording_free(recording);
	assert(!stacktap_profile_shape(profile, shaping));
	expect_error(stacktap_profile_write(profile, path, "png"), EINVAL, "png");
	expect_error(stacktap_profile_write(profile, "absent/out.txt", NULL), ENOENT, "absent");
	assert(!stacktap_profile_write(profile, path, "pprof"));
	stacktap_profile_free(profile);
}

int main(int count, char **arguments)
{
	int descriptor_count = count_entries("/proc/self/fd");
	struct stacktap_snapshot *snapshot;
	struct stacktap_shaping *shaping;
	struct sigaction before[NSIG] = { 0 };

	assert(count == 4);
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &before[number]);

	assert(!stacktap_shaping_new(&shaping));
	assert(!stacktap_shaping_set(shaping, "stop-at", "block_on"));
	expect_error(stacktap_shaping_set(shaping, "limit", "many"), EINVAL, "many");
	expect_error(stacktap_shaping_set(shaping, "colour", NULL), EINVAL, "colour");
	check_snapshots(atoi(arguments[1]), atoi(arguments[2]), shaping);
	expect_error(stacktap_snapshot_take(atoi(arguments[1]), 0, &snapshot), ESRCH, "no process");
	expect_error(stacktap_snapshot_take(0, 0, &snapshot), EINVAL, "process id");
	expect_error(stacktap_snapshot_take(getpid(), 99, &snapshot), EINVAL, "stacktap_frames");
	check_own_snapshot();
	check_recording(atoi(arguments[2]), shaping, arguments[3]);
	stacktap_shaping_free(shaping);

	assert(count_entries("/proc/self/fd") == descriptor_count);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction after = { 0 };

		sigaction(number, NULL, &after);
		assert(after.sa_handler == before[number].sa_handler);
	}
	return 0;
}
