#pragma once

/* Which processes are observed, followed through fork, exec and exit. */

#include "bpf/maps.h"

__u32 own_pid_level;
__u64 own_pid_namespace;

/* Through a helper, since the verifier allows no arithmetic on the pointers that it follows. */
static __always_inline struct pid *pid_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread_pid);
}

static __always_inline bool read_upid(struct pid *pid, __u32 level, __u32 *number, __u64 *namespace)
{
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
			    (__u64)level * bpf_core_type_size(struct upid);

	return !bpf_core_read(number, sizeof(*number), &upid->nr) &&
	       !bpf_core_read(namespace, sizeof(*namespace), &upid->ns);
}

/* A task's id in stacktap's PID namespace, or 0 if it is not visible there. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	__u32 level = own_pid_level;
	__u64 namespace;
	__u32 number;

	if (level == 0)
		return task->pid;

	struct pid *pid = pid_of(task);
	if (!pid || BPF_CORE_READ(pid, level) < level ||
	    !read_upid(pid, level, &number, &namespace))
		return 0;
	return namespace == own_pid_namespace ? number : 0;
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return own_pid_level == 0 ? task->tgid : visible_id(task->group_leader);
}

/* Run once, by stacktap itself, before anything is attached. */
SEC("syscall")
int find_own_namespace(void *context)
{
	struct pid *pid = pid_of(bpf_get_current_task_btf());
	__u32 number = 0;

	own_pid_level = BPF_CORE_READ(pid, level);
	read_upid(pid, own_pid_level, &number, &own_pid_namespace);
	return (int)number;
}

static __always_inline __u64 new_space(void)
{
	return __sync_fetch_and_add(&last_space, 1) + 1;
}

static __always_inline void report(enum lifecycle_type type, __u32 pid, __u64 space, __u64 parent)
{
	struct lifecycle_record record = {
		.type = type,
		.pid = pid,
		.time = bpf_ktime_get_ns(),
		.space = space,
		.parent_space = parent,
	};

	if (bpf_ringbuf_output(&lifecycle, &record, sizeof(record), 0))
		__sync_fetch_and_add(&lost_lifecycle_records, 1);
}

/* This runs before the child does, so even its first sample has the parent's interpreter. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0];
	struct task_struct *child = (void *)arguments[1];

	if (child->pid != child->tgid)
		return 0;

	__u32 pid = visible_pid(child);
	__u32 parent_pid = visible_pid(parent);
	struct member *parent_member = bpf_map_lookup_elem(&members, &parent_pid);
	if (!parent_member || !settings.follow_children) {
		/* The id may have been a member's. */
		if (bpf_map_lookup_elem(&members, &pid))
			bpf_map_delete_elem(&members, &pid);
		return 0;
	}

	__u64 parent_space = parent_member->space;
	struct member member = { .space = new_space() };
	if (bpf_map_update_elem(&members, &pid, &member, BPF_ANY)) {
		__sync_fetch_and_add(&lost_lifecycle_records, 1);
		return 0;
	}

	struct space_settings *inherited = bpf_map_lookup_elem(&spaces, &parent_space);
	if (inherited)
		bpf_map_update_elem(&spaces, &member.space, inherited, BPF_ANY);
	report(LIFECYCLE_FORK, pid, member.space, parent_space);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	__u32 pid = visible_pid((void *)arguments[0]);
	struct member *member = bpf_map_lookup_elem(&members, &pid);

	if (!member)
		return 0;
	member->space = new_space();
	member->flags = 0;
	report(LIFECYCLE_EXEC, pid, member->space, 0);
	return 0;
}

/* The member stays, for the time that its teardown takes; user space removes it. */
SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (task->signal->live.counter)
		return 0;

	__u32 pid = visible_pid(task);
	struct member *member = bpf_map_lookup_elem(&members, &pid);
	if (!member)
		return 0;
	member->flags |= MEMBER_EXITED;
	report(LIFECYCLE_EXIT, pid, member->space, 0);
	return 0;
}
