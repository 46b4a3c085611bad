#pragma once

/* Lists the observed threads, with what user space needs to read those that are off the CPU. It
 * touches no user memory, so no target can hold it up. */

#include "bpf/task.h"

__u8 wants_details;
__u64 settled_threads[SETTLED_THREAD_SLOTS];

/* One is enough, since only the collector's thread scans. */
struct {
	struct thread_detail detail;
	__u64 kernel_addresses[MAX_WALKED_FRAMES];
} scanned;

static __always_inline enum thread_state state_of(struct task_struct *task)
{
	unsigned int state = bpf_core_field_exists(task->__state) ? task->__state : task->state;

	if (task->on_cpu)
		return THREAD_RUNNING;
	if (task->exit_state)
		return THREAD_ZOMBIE;
	if (state & TASK_STOPPED_OR_TRACED)
		return THREAD_STOPPED;
	if (!state || state == TASK_WAKING)
		return THREAD_RUNNABLE;
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
		       ? THREAD_DISK
		       : THREAD_SLEEPING;
}

/* When the task's last turn on a CPU ended, by the queues' clock; 0 if that is not known. */
static __always_inline __u64 end_of_last_turn(struct task_struct *task, enum thread_state state)
{
	struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);
	__u64 uncounted = BPF_CORE_READ(queue, clock) - BPF_CORE_READ(queue, clock_task);
	__u64 last_counted = task->se.exec_start;

	if (last_counted)
		return last_counted + uncounted;

	/* A move to another CPU clears that stamp, and from 6.12 a task can be moved in its sleep.
	 * A runnable task is left out: if it was moved while it ran, its turn's length is reset. */
	if (state == THREAD_RUNNABLE || !bpf_core_field_exists(task->sched_info.last_arrival))
		return 0;

	__u64 began = task->sched_info.last_arrival;
	return began ? began + task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime : 0;
}

/* The task's own queue may have been idle, with its clock standing still. This one's is running. */
static __always_inline __u64 time_off_cpu(struct task_struct *task, enum thread_state state)
{
	if (!bpf_core_field_exists(task->se.cfs_rq) ||
	    !bpf_core_field_exists(((struct cfs_rq *)0)->rq))
		return 0;

	struct task_struct *current = current_task();
	__u64 now = BPF_CORE_READ(current, se.cfs_rq, rq, clock);
	__u64 left = end_of_last_turn(task, state);

	return left && now > left ? now - left : 0;
}

static __always_inline void write_detail(struct seq_file *out, struct task_struct *task,
					 struct member *member, const struct thread_status *status)
{
	struct thread_detail *detail = &scanned.detail;
	struct sample_record *record = &detail->record;
	long size = bpf_get_task_stack(task, scanned.kernel_addresses,
				       sizeof(scanned.kernel_addresses), 0);
	__u64 stack_bytes = size > 0 ? size : 0;

	begin_record(record, task, status->pid, member);
	record->space = status->space; /* even if the process has just called exec */
	record->cgroup = note_cgroup(member, task, BPF_CORE_READ(cgroup_of(task), kn, id));
	record->kernel_count = stack_bytes / sizeof(__u64);
	record->user_state = read_user_state(task, record);
	record->thread_pointer = thread_pointer(task);
	detail->landmarks = landmarks_of(task);
	detail->system_call = record->user_state == USER_CAPTURED ? system_call_number(task) : -1;
	detail->off_cpu_ns = time_off_cpu(task, status->state);

	PY_PIN(stack_bytes);
	if (stack_bytes <= sizeof(scanned.kernel_addresses))
		bpf_seq_write(out, &scanned, sizeof(*detail) + stack_bytes);
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

SEC("iter/task")
int scan_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	__u32 pid = visible_pid(task);
	struct member *member = bpf_map_lookup_elem(&members, &pid);
	if (!member || (member->flags & MEMBER_AWAITS_EXEC))
		return 0;
	if (!member->named_file)
		note_executable(member, task);

	struct thread_status status = {
		.space = member->space,
		.pid = pid,
		.tid = visible_id(task),
		.switches = switches_of(task),
		.voluntary_switches = task->nvcsw,
		.cpu_ns = task->se.sum_exec_runtime,
		.queued_ns = bpf_core_field_exists(task->sched_info.run_delay)
				     ? task->sched_info.run_delay
				     : 0,
		.started_at = from_kernel_time(task->start_time),
		.identity = (__u64)task,
		.thread_count = task->signal->nr_threads,
		.cpu = bpf_core_field_exists(task->thread_info.cpu) ? task->thread_info.cpu
								    : task->cpu,
	};
	__builtin_memcpy(status.process_name, task->group_leader->comm, TASK_NAME_BYTES);
	__builtin_memcpy(status.thread_name, task->comm, TASK_NAME_BYTES);
	order_reads();
	status.state = state_of(task);
	order_reads();
	if (switches_of(task) != status.switches)
		status.state = THREAD_RUNNING;
	status.has_detail =
		wants_details && status.state != THREAD_RUNNING &&
		settled_threads[status.tid % SETTLED_THREAD_SLOTS] != settled_thread_mark(&status);

	/* If the buffer is full the kernel drops both writes, and comes back to this task. */
	bpf_seq_write(context->meta->seq, &status, sizeof(status));
	if (status.has_detail)
		write_detail(context->meta->seq, task, member, &status);
	return 0;
}
