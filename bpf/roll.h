#pragma once

/* Taking a roll (see roll_types.h). A pool thread shares its memory with the Python threads, so its
 * timer's program can read them. One that is off the CPU gives its whole stack, which counts only
 * if it has not run meanwhile. One that is running has no registers to give, and so only its Python
 * frames. An answer is put together in a slot of its own, the "answer slot". */

#include "bpf/python/thread.h"
#include "bpf/task.h"

#define ROLL_BATCH 32 /* the verifier goes through every round, so two short loops are nested */

/* The listing and the answers hold up the pool thread, whatever the target makes of its lists. */
#define MAX_ROLL_NS 1000000

bool takes_rolls;
__u64 thread_homes[THREAD_MARK_SLOTS];
/* By thread id modulo the size: a thread as of its last answer, or of having no Python frames. */
__u64 answered_threads[THREAD_MARK_SLOTS];

static __always_inline __u32 answer_slot(__u32 slot)
{
	return settings.first_answer_slot + slot;
}

/* 0 for a thread of no pool, and a number that is no pool_set for one that is not judged yet. */
static __always_inline __u64 home_of(__u64 space, __u32 tid)
{
	return thread_homes[tid % THREAD_MARK_SLOTS] ^ thread_home_mark(space, tid, 0);
}

static __always_inline bool is_pool(__u64 home)
{
	return home && home == (pool_set)home;
}

/* Equal for as long as a thread stays off the CPU, and 0 while it is on one. The lowest bit is left
 * for whether it has Python frames. */
static __always_inline __u64 resting_mark(struct task_struct *task, __u32 tid)
{
	__u32 switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);

	order_reads();
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf's switch is whole
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return 0;
	return ((__u64)tid << 32 | switches) << 1;
}

static __always_inline bool wants_roll(const struct sample_record *record)
{
	if (!takes_rolls || record->python.outcome == PY_NOT_WALKED || record->tid == record->pid)
		return false;

	__u64 home = home_of(record->space, record->tid);
	return record->python.frame_count ? is_pool(home) : home != 0;
}

static __always_inline bool is_overdue(const struct scratch *scratch)
{
	return now_ns() - scratch->roll.began_at > MAX_ROLL_NS;
}

static __always_inline bool has_python_frames(struct py_walk *walk, struct task_struct *task,
					      __u32 tid)
{
	__u32 index = tid % THREAD_HINTS;
	__u64 *hint = bpf_map_lookup_elem(&thread_hints, &index);

	py_set_thread(walk, NULL, thread_pointer(task));
	walk->thread_hint = hint ? *hint : 0;
	walk->stack.outcome = PY_WHOLE;
	walk->stack.thread_state = 0;
	walk->next_frame = 0;
	py_find_thread(PY_HANDLE(walk));
	return (walk->stack.thread_state && walk->next_frame) || walk->stack.outcome != PY_WHOLE;
}

static __always_inline void add_to_roll(struct scratch *scratch, struct task_struct *task,
					__u32 tid, bool must_answer)
{
	__u64 place = scratch->record.roll.count;
	__u64 answer = scratch->roll.answer_count;

	PY_PIN(place);
	PY_PIN(answer);
	if (place >= MAX_ROLL_THREADS || answer >= MAX_ROLL_ANSWERS) {
		scratch->record.roll.part = ROLL_BROKEN;
		return;
	}
	scratch->roll.tids[place] = tid;
	scratch->record.roll.count = place + 1;
	scratch->roll.answering[answer] = (__u64)task;
	scratch->roll.answer_count = answer + must_answer;
}

/* Gives true at the end of the process's list of threads. */
__noinline int list_next_thread(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct py_walk *walk = walk_at(answer_slot(slot));

	if (!scratch || !walk || scratch->roll.next == scratch->roll.end)
		return true;

	struct list_head *node = (void *)scratch->roll.next;
	struct task_struct *task =
		(void *)node - bpf_core_field_offset(((struct task_struct *)0)->thread_node);
	__u32 tid = visible_id(task);
	__u64 home = home_of(scratch->record.space, tid);

	scratch->roll.next = (__u64)BPF_CORE_READ(node, next);
	if (tid == scratch->record.tid ||
	    (is_pool(home) && home == home_of(scratch->record.space, scratch->record.tid)))
		return false;

	__u64 *answered = &answered_threads[tid % THREAD_MARK_SLOTS];
	__u64 mark = resting_mark(task, tid);
	__u64 known = *answered;
	if (mark && mark == (known & ~1ULL)) {
		if (known & 1)
			add_to_roll(scratch, task, tid, false);
		return false;
	}
	if (!(BPF_CORE_READ(task, flags) & (PF_EXITING | kernel_worker_flags())) &&
	    has_python_frames(walk, task, tid))
		add_to_roll(scratch, task, tid, true);
	else
		*answered = mark;
	return is_overdue(scratch);
}

__noinline int list_thread_batch(__u32 slot)
{
#pragma nounroll
	for (int i = 0; i < ROLL_BATCH; i++) {
		if (list_next_thread(slot))
			return true;
	}
	return false;
}

static __always_inline void list_threads(struct scratch *scratch, __u32 slot)
{
	struct signal_struct *signal = BPF_CORE_READ(current_task(), signal);

	scratch->record.roll.part = ROLL_WHOLE;
	scratch->roll.began_at = now_ns();
	scratch->roll.answer_count = 0;
	scratch->roll.end = (__u64)signal + bpf_core_field_offset(signal->thread_head);
	scratch->roll.next = (__u64)BPF_CORE_READ(signal, thread_head.next);
#pragma nounroll
	for (int i = 0; i < ROLL_BATCH && !list_thread_batch(slot); i++)
		continue;
	if (scratch->roll.next != scratch->roll.end)
		scratch->record.roll.part = ROLL_BROKEN;
}

/* Fills the answer slot's record, up to the Python frames. False if no answer is left to give. */
__noinline int begin_answer(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct scratch *answer = scratch_at(answer_slot(slot));

	if (!scratch || !answer)
		return false;

	__u64 place = (__u64)scratch->roll.answer_count - 1;
	PY_PIN(place);
	if (place >= MAX_ROLL_ANSWERS)
		return false;

	struct task_struct *task = (void *)scratch->roll.answering[place];
	struct sample_record *record = &answer->record;

	scratch->roll.answer_count = place;
	__builtin_memset(record, 0, sizeof(*record));
	__builtin_memcpy(record, &scratch->record,
			 __builtin_offsetof(struct sample_record, registers));
	record->tid = visible_id(task);
	record->cgroup = scratch->record.cgroup;
	record->roll.part = ROLL_ANSWER;
	bpf_probe_read_kernel(record->thread_name, TASK_NAME_BYTES, task->comm);
	answer->is_news = false;
	answer->roll.task = (__u64)task;
	answer->roll.mark = resting_mark(task, record->tid);
	record->thread_pointer = thread_pointer(task);
	if (!answer->roll.mark || !read_registers(registers_in_stack(task), record->registers))
		record->user_state = USER_MOVING;
	return true;
}

static __always_inline bool has_rested(const struct scratch *answer)
{
	order_reads();
	return resting_mark((void *)answer->roll.task, answer->record.tid) == answer->roll.mark;
}

/* The mark is set only now, so that no roll on another CPU relies on an answer that is not sent. */
__noinline int end_answer(__u32 slot, __u32 is_sent)
{
	struct scratch *scratch = scratch_at(slot);
	struct scratch *answer = scratch_at(answer_slot(slot));

	if (!scratch || !answer)
		return false;

	bool is_whole = answer->record.user_state != USER_MOVING;
	bool holds = is_sent && (!is_whole || has_rested(answer));
	answered_threads[answer->record.tid % THREAD_MARK_SLOTS] =
		holds && is_whole ? answer->roll.mark | 1 : 0;
	if (!holds)
		scratch->record.roll.part = ROLL_BROKEN;
	return !is_overdue(scratch);
}
