#include "snapshot/interrupted_wait.h"

#include <sys/syscall.h>

#include "process/core/machine.h"
#include "python/interpreter/gil.h"
#include "runtime/cpython/cpython.h"

static void put_in_futex(const struct process *process, const __u64 *registers,
			 struct thread_stack *entry)
{
	static const enum user_register arguments[] = SYSTEM_CALL_ARGUMENTS;
	const struct python_runtime *python = cpython_of(process);
	struct sample_record *record = &entry->detail.record;

	memcpy(record->registers, registers, sizeof(record->registers));
	entry->detail.system_call = SYS_futex;
	entry->status.state = THREAD_SLEEPING;
	entry->gil.waits =
		python && !entry->gil.holds &&
		python_gil_owns_futex(python, &process->memory, record->python.thread_state,
				      registers[arguments[0]]);
}

/* A stack also holds the frames of handlers that have returned, so only the unwinder can tell. */
void interrupted_wait_restore(struct collector *collector, const struct observation *observation,
			      struct thread_stack *entry)
{
	const struct process *process = observation->process;
	const struct process_remains *remains = process->memory.remains;
	__u64 registers[REGISTER_COUNT];
	native_frames frames = { 0 };

	if (!remains || remains->signalled_tid != (pid_t)entry->status.tid ||
	    entry->detail.system_call >= 0)
		return;
	stacks_unwind(collector_stacks(collector), process, observation->sample, &frames);
	for (size_t i = 1; i < frames.count && entry->detail.system_call < 0; i++) {
		const struct native_frame *trampoline = &frames.items[i - 1];

		if (trampoline->is_signal_frame &&
		    core_machine_read_interrupted_futex(&process->memory, trampoline->stack_low,
							registers) &&
		    registers[REGISTER_PC] == frames.items[i].pc)
			put_in_futex(process, registers, entry);
	}
	vector_free(&frames);
}
