/* Prints what the library says of a core. usage: client CORE [ROOT] */

#include <inttypes.h>
#include <stacktap.h>
#include <stdio.h>

static void print_thread(struct stacktap_snapshot *snapshot, size_t index)
{
	const struct stacktap_thread *thread = stacktap_snapshot_thread(snapshot, index);
	struct stacktap_stack *stack;

	if (stacktap_snapshot_stack(snapshot, index, NULL, &stack))
		return;
	printf("thread %d%s:", stacktap_thread_id(thread),
	       stacktap_thread_state(thread) == STACKTAP_STATE_UNKNOWN ? "" : " sleeps");
	for (size_t i = 0; i < stacktap_stack_size(stack); i++)
		printf(" %s", stacktap_frame_name(stacktap_stack_frame(stack, i)));
	putchar('\n');
	stacktap_stack_free(stack);
}

int main(int count, char **words)
{
	struct stacktap_snapshot *snapshot;
	struct stacktap_error *error = stacktap_snapshot_read_core(
		words[1], count > 2 ? words[2] : NULL, STACKTAP_FRAMES_MIXED, &snapshot);
	uint64_t address;

	if (error) {
		printf("%s; %s\n", stacktap_error_cause(error), stacktap_error_cure(error));
		stacktap_error_free(error);
		return 1;
	}
	printf("process %d: signal %d in %d\n", stacktap_snapshot_pid(snapshot),
	       stacktap_snapshot_signal(snapshot), stacktap_snapshot_signalled_thread(snapshot));
	if (stacktap_snapshot_fault_address(snapshot, &address))
		printf("at %#" PRIx64 "\n", address);
	for (size_t i = 0; i < stacktap_snapshot_size(snapshot); i++)
		print_thread(snapshot, i);
	for (size_t i = 0; stacktap_snapshot_warning(snapshot, i); i++)
		printf("warning: %s\n", stacktap_snapshot_warning(snapshot, i));
	printf("%zu deadlocks\n", stacktap_snapshot_deadlock_count(snapshot));
	stacktap_snapshot_free(snapshot);
	return 0;
}
