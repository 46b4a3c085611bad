#pragma once

/* This part of the Python walker finds a thread's PyThreadState. */

#include "bpf/arch/threads.h"
#include "bpf/python/env.h"

#define PY_MAX_SEARCH_STEPS 8192

/* No program, and so no heap, lies below this. */
#define PY_MAX_STATIC_TLS_BYTES (2 << 20)

/* In `_status`, from 3.12: of the states of one thread, this is the one it used last. */
#define PY_STATUS_BOUND_GILSTATE (1U << 3)

enum py_match {
	PY_MATCH_NONE,
	PY_MATCH_IDLE, /* this thread's, but another of its states may be the running one */
	PY_MATCH_RUNNING,
};

/* `target` is for read_target(). */
PY_INLINE void py_set_thread(struct py_walk *walk, void *target, __u64 thread_pointer)
{
	_Static_assert(sizeof(walk->text_bytes) >= THREAD_ID_ROOM * sizeof(__u64), "too small");

	walk->thread_pointer = thread_pointer;
	walk->thread_id = thread_id_of(target, thread_pointer, walk->text_bytes);
}

/* Reads a thread state and, if it is this thread's, readies the walk to start from it. */
PY_FUNCTION int py_try_thread(py_handle handle, __u64 address)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return PY_MATCH_NONE;

	const struct py_layout *layout = &walk->interpreter.layout;
	const __u8 *thread = walk->thread_bytes;

	if (!address ||
	    !py_read(walk, walk->thread_bytes, layout->thread_id + sizeof(__u64), address)) {
		*(py_word *)(walk->thread_bytes + layout->thread_next) = 0;
		return PY_MATCH_NONE;
	}
	if (py_u64(thread, layout->thread_id) != walk->thread_id)
		return PY_MATCH_NONE;
	if (layout->thread_status && !(thread[layout->thread_status] & PY_STATUS_BOUND_GILSTATE))
		return PY_MATCH_NONE;

	walk->stack.thread_state = address;
	walk->next_frame = py_u64(thread, layout->thread_frame);
	if (layout->cframe_previous) {
		walk->cframe = walk->next_frame;
		if (!py_read(walk, walk->text_bytes, layout->cframe_previous + sizeof(__u64),
			     walk->cframe)) {
			walk->stack.outcome = PY_UNREADABLE;
			walk->next_frame = 0;
			return PY_MATCH_RUNNING;
		}
		walk->next_frame = py_u64(walk->text_bytes, layout->cframe_frame);
		walk->outer_cframe = py_u64(walk->text_bytes, layout->cframe_previous);
	}
	return layout->thread_status || walk->next_frame ? PY_MATCH_RUNNING : PY_MATCH_IDLE;
}

/* Newer interpreters come first, so of a thread's states the innermost with frames wins. */
static long py_search_step(__u32 index, struct py_walk **context)
{
	struct py_walk *walk = *context;
	const struct py_layout *layout = &walk->interpreter.layout;

	if (!walk->searched_thread) {
		__u64 interpreter = walk->searched_interpreter;

		if (!interpreter)
			return 1;
		walk->searched_thread =
			py_read_word(walk, interpreter + layout->interpreter_threads);
		walk->searched_interpreter =
			py_read_word(walk, interpreter + layout->interpreter_next);
	}
	if (py_try_thread(PY_HANDLE(walk), walk->searched_thread) == PY_MATCH_RUNNING)
		return 1;
	walk->searched_thread = py_u64(walk->thread_bytes, layout->thread_next);
	if (index == PY_MAX_SEARCH_STEPS - 1)
		walk->stack.outcome = PY_UNREADABLE;
	return 0;
}
PY_REPEATABLE(py_search_step)

PY_INLINE bool py_read_thread_local(struct py_walk *walk)
{
	const struct py_interpreter *known = &walk->interpreter;

	if (walk->thread_pointer & THREAD_POINTER_IS_ROUGH)
		return false;
	if (!known->thread_variable_module)
		return py_read(walk, &walk->word, sizeof(walk->word),
			       walk->thread_pointer + known->thread_variable);

	__u64 module = py_read_word(walk, known->thread_variable_module);
	__u64 offset = known->thread_variable;

	/* A TLS descriptor has an offset from the thread pointer or, if the loader found no room
	 * there, a pointer to the block's number and an offset in the block. */
	if (USES_TLS_DESCRIPTORS) {
		if (module < PY_MAX_STATIC_TLS_BYTES)
			return module && py_read(walk, &walk->word, sizeof(walk->word),
						 walk->thread_pointer + module + offset);
		offset += py_read_word(walk, module + sizeof(__u64));
		module = py_read_word(walk, module);
	}

	/* A thread's array of blocks is brought up to date lazily, so an empty slot proves nothing.
	 */
	__u64 blocks = py_read_word(walk, walk->thread_pointer + GLIBC_TLS_BLOCKS);
	__u64 block = py_read_word(walk, blocks + module * GLIBC_TLS_BLOCK_SLOT_BYTES);
	return py_read_word(walk, block + offset) != 0;
}

/* Reads the slot in which the thread keeps its state, which unlike `_Py_tss_tstate` stays set
 * while the GIL is released. It also stays set once the interpreter, as it ends, has taken its
 * daemon threads off the list. The value is left in `walk->word`. */
PY_INLINE bool py_read_own_slot(struct py_walk *walk)
{
	if (walk->interpreter.thread_variable || walk->interpreter.thread_variable_module)
		return py_read_thread_local(walk);
	if (!walk->interpreter.thread_key)
		return false;

	__u64 tss = py_read_word(walk, walk->interpreter.thread_key);
	__u32 is_initialized = (__u32)tss;
	__u32 key = tss >> 32;
	if (is_initialized != 1 || key >= GLIBC_KEY_LIMIT)
		return false;

	__u64 block = walk->thread_id + GLIBC_FIRST_KEY_BLOCK;
	if (key >= GLIBC_KEYS_PER_BLOCK)
		block = py_read_word(walk, walk->thread_id + GLIBC_KEY_BLOCKS +
						   key / GLIBC_KEYS_PER_BLOCK * sizeof(__u64));
	return py_read(walk, &walk->word, sizeof(walk->word),
		       block + (__u64)(key % GLIBC_KEYS_PER_BLOCK) * GLIBC_KEY_SLOT_BYTES +
			       GLIBC_KEY_SLOT_VALUE);
}

/* Sets `stack.thread_state`, whose bytes are then in `thread_bytes` if it has frames. */
PY_FUNCTION int py_find_thread(py_handle handle)
{
	struct py_walk *walk = PY_WALK(handle);

	/* A state that no thread has taken yet has the id 0. */
	if (!walk || !walk->thread_id)
		return 0;

	const struct py_layout *layout = &walk->interpreter.layout;
	__u64 likely = walk->thread_hint;

	if (walk->interpreter.gil_holder &&
	    py_try_thread(PY_HANDLE(walk), py_read_word(walk, walk->interpreter.gil_holder))) {
		walk->stack.holds_gil = true;
		return 0;
	}
	if (py_read_own_slot(walk)) {
		likely = walk->word;
		if (!likely)
			return 0;
	}

	int match = py_try_thread(PY_HANDLE(walk), likely);
	if (match && layout->thread_status)
		return 0;

	/* Before 3.12 nothing marks which of a thread's states is in use, but if this one is in
	 * the newest interpreter there is none further in. */
	walk->searched_interpreter = py_read_word(walk, walk->interpreter.interpreters);
	if (match == PY_MATCH_RUNNING &&
	    py_u64(walk->thread_bytes, layout->thread_interpreter) == walk->searched_interpreter)
		return 0;

	walk->stack.thread_state = 0;
	walk->next_frame = 0;
	walk->searched_thread = 0;
	PY_REPEAT(PY_MAX_SEARCH_STEPS, PY_MAX_SEARCH_STEPS, py_search_step, walk);
	return 0;
}
