/* Prints where each thread of a process is, and with a file name also records it for a second.
 *
 *     cc where.c $(pkg-config --cflags --libs stacktap) -o where
 *     sudo ./where PID [PROFILE.pb.gz]
 */
#include <stacktap.h>
#include <stdio.h>
#include <stdlib.h>

static void check(struct stacktap_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "where: %s\n", stacktap_error_cause(error));
	stacktap_error_free(error);
	exit(1);
}

/* A target chooses its own names, and they must not command the terminal. */
static void print_text(const char *before, const char *text)
{
	fputs(before, stdout);
	for (; *text; text++)
		putchar(*text >= ' ' && *text <= '~' ? *text : '?');
}

static void print_threads(pid_t pid)
{
	struct stacktap_snapshot *snapshot = NULL;

	check(stacktap_snapshot_take(pid, STACKTAP_FRAMES_MIXED, &snapshot));
	for (size_t i = 0; i < stacktap_snapshot_size(snapshot); i++) {
		struct stacktap_stack *stack = NULL;
		const struct stacktap_frame *frame;

		check(stacktap_snapshot_stack(snapshot, i, NULL, &stack));
		print_text("", stacktap_thread_name(stacktap_snapshot_thread(snapshot, i)));
		for (size_t depth = 0; (frame = stacktap_stack_frame(stack, depth)); depth++)
			print_text(depth ? " > " : ": ", stacktap_frame_name(frame));
		putchar('\n');
		stacktap_stack_free(stack);
	}
	stacktap_snapshot_free(snapshot);
}

static void record(pid_t pid, const char *path)
{
	struct stacktap_recording *recording = NULL;
	struct stacktap_profile *profile = NULL;

	check(stacktap_recording_start(pid, STACKTAP_FRAMES_MIXED, STACKTAP_MODE_WALL, 0,
				       &recording));
	stacktap_recording_run(recording, 1000);
	check(stacktap_recording_finish(recording, &profile));
	stacktap_recording_free(recording);
	check(stacktap_profile_write(profile, path, NULL));
	stacktap_profile_free(profile);
}

int main(int count, char **arguments)
{
	if (count < 2) {
		fputs("usage: where PID [PROFILE.pb.gz]\n", stderr);
		return 2;
	}

	pid_t pid = (pid_t)strtol(arguments[1], NULL, 10);
	print_threads(pid);
	if (count > 2)
		record(pid, arguments[2]);
	return 0;
}
