/* Prints the findings that the library has about a process. usage: findings_client PID */

#include <stacktap.h>
#include <stdio.h>
#include <stdlib.h>

static void print_wait(const struct stacktap_thread *thread)
{
	static const char *const kinds[] = { "none",    "lock", "thread",
					     "process", "pipe", "file_lock" };
	enum stacktap_wait wait = stacktap_thread_wait(thread);

	printf("%d %s", stacktap_thread_id(thread), kinds[wait]);
	for (size_t i = 0; stacktap_thread_awaited_process(thread, i); i++)
		printf(" %d", stacktap_thread_awaited_process(thread, i));
	if (stacktap_thread_awaited_thread(thread))
		printf(" thread %d", stacktap_thread_awaited_thread(thread));
	if (wait == STACKTAP_WAIT_PIPE)
		printf(stacktap_thread_pipe_is_full(thread) ? " full" : " empty");
	putchar('\n');
}

int main(int count, char **arguments)
{
	struct stacktap_snapshot *snapshot;

	if (count != 2 || stacktap_snapshot_take((pid_t)strtol(arguments[1], NULL, 10),
						 STACKTAP_FRAMES_MIXED, &snapshot))
		return 1;
	for (size_t cycle = 0; cycle < stacktap_snapshot_deadlock_count(snapshot); cycle++) {
		printf("deadlock");
		for (size_t i = 0; stacktap_snapshot_deadlock_thread(snapshot, cycle, i); i++)
			printf(" %d", stacktap_snapshot_deadlock_thread(snapshot, cycle, i));
		putchar('\n');
	}
	for (size_t i = 0; i < stacktap_snapshot_size(snapshot); i++)
		print_wait(stacktap_snapshot_thread(snapshot, i));
	stacktap_snapshot_free(snapshot);
	return 0;
}
