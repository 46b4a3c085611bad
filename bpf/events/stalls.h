#pragma once

/* These programs time what may be stalls, from the system calls of Python processes. User space
 * looks at the marks that they leave, and takes a stack only when a span grows long. */

#include <asm/errno.h>
#include <asm/unistd.h>
#include <linux/futex.h>

#include "bpf/events/events.h"
#include "bpf/python/gil_head.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct stall_key);
	__type(value, struct stall_mark);
} stall_marks SEC(".maps");

static __always_inline bool is_poll(__s64 call)
{
	return call == __NR_epoll_wait || call == __NR_epoll_pwait || call == __NR_epoll_pwait2;
}

static __always_inline const struct py_interpreter *interpreter_of(struct occasion *occasion)
{
	if (!is_observed(occasion))
		return NULL;

	__u64 space = occasion->member->space;
	struct space_settings *known = bpf_map_lookup_elem(&spaces, &space);
	return known && known->python.code_type ? &known->python : NULL;
}

static __always_inline struct stall_mark *mark_of(const struct occasion *occasion, __u32 tid)
{
	struct stall_key key = { occasion->pid, tid };
	struct stall_mark *mark = bpf_map_lookup_elem(&stall_marks, &key);
	struct stall_mark fresh = { .space = occasion->member->space };

	if (mark && mark->space == fresh.space)
		return mark;
	bpf_map_update_elem(&stall_marks, &key, &fresh, BPF_ANY);
	return bpf_map_lookup_elem(&stall_marks, &key);
}

static __always_inline void end_span(struct stall_mark *mark, __u64 time)
{
	__u64 since = mark->since;

	if (since && time >= since + settings.events.stall_ns) {
		mark->ended_at = time;
		mark->ended_since = since;
	}
	mark->since = 0;
}

static __always_inline void note_poll(bool has_returned)
{
	struct occasion occasion;
	struct stall_mark *mark =
		interpreter_of(&occasion)
			? mark_of(&occasion, visible_id(bpf_get_current_task_btf()))
			: NULL;

	if (mark && has_returned)
		mark->since = bpf_ktime_get_ns();
	else if (mark)
		end_span(mark, bpf_ktime_get_ns());
}

/* A thread waits for the GIL 5 ms at a time. It is woken when the GIL is released, and if it times
 * out, the number of switches tells whether the hold is still the same. */
static __always_inline void note_wait(__u64 futex, bool timed_out)
{
	struct occasion occasion;
	const struct py_interpreter *python = interpreter_of(&occasion);
	__u64 condition = futex_pair(futex);
	struct gil_head gil;

	if (!python || futex - python->runtime_start >= python->runtime_size)
		return;

	struct stall_mark *mark = mark_of(&occasion, 0);
	__u64 now = bpf_ktime_get_ns();
	if (!mark)
		return;
	if (!timed_out) {
		if (condition == mark->condition)
			end_span(mark, now);
		return;
	}
	if (!read_gil_head(NULL, &gil, futex))
		return;
	if (!mark->since || gil.switch_number != mark->switch_number) {
		end_span(mark, mark->confirmed_at);
		mark->holder = gil.holder;
		mark->switch_number = gil.switch_number;
		mark->condition = condition;
		mark->since = now;
	}
	mark->confirmed_at = now;
}

/* These two run for every system call of the machine, so its number is looked at first. */
SEC("?tp_btf/sys_enter")
int on_call_entry(__u64 *arguments)
{
	if (is_poll(arguments[1]))
		note_poll(false);
	return 0;
}

SEC("?tp_btf/sys_exit")
int on_call_exit(__u64 *arguments)
{
	const struct pt_regs *registers = (void *)arguments[0];
	__s64 call = saved_system_call(registers);

	/* uvloop runs its first callbacks before its first poll. */
	if (is_poll(call) || call == __NR_epoll_create1)
		note_poll(true);
	else if (call == __NR_futex &&
		 (second_argument(registers) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
		note_wait(first_argument(registers), (__s64)arguments[1] == -ETIMEDOUT);
	return 0;
}
