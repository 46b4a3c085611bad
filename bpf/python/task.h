#pragma once

/* This part of the Python walker reads the name of the asyncio task that a thread is running: what
 * asyncio.current_task().get_name() would give on it. The thread must stand still. Only that thread
 * changes its loop and the loop's task, which it also keeps alive, so a reused address cannot
 * mislead. */

#include "bpf/python/object.h"
#include "bpf/python/text.h"

#define PY_LOOK_UP_TRIES 4

/* The first characters of "__asyncio_running_event_loop__", as two words. */
#define PY_LOOP_KEY_START 0x69636e7973615f5fULL
#define PY_LOOP_KEY_NEXT 0x6e696e6e75725f6fULL

/* Fills `entries` from the keys object at `address`. */
PY_INLINE bool py_load_entries(struct py_walk *walk, struct py_task_search *search, __u64 address)
{
	if (!py_read(walk, search->keys, sizeof(search->keys), address))
		return false;

	struct py_entries all = py_entries_in(&walk->interpreter.layout, search->keys, address);
	/* A resize counts the entries only after it has put them in place. Unused ones are zero. */
	if (!all.count)
		all.count = all.usable < PY_SEARCHED_ENTRIES ? all.usable : PY_SEARCHED_ENTRIES;
	search->entry_words = all.words;
	search->entry_count = all.count < PY_SEARCHED_ENTRIES ? all.count : PY_SEARCHED_ENTRIES;

	__u64 entry_bytes = search->entry_words * sizeof(__u64);
	__u64 end = all.address + all.count * entry_bytes;
	__u64 size = search->entry_count * entry_bytes;

	PY_PIN(size);
	return size <= sizeof(search->entries) && py_read(walk, search->entries, size, end - size);
}

/* Takes the value of an entry, counted from the last, if it has the wanted key. */
PY_FUNCTION int py_try_entry(py_handle handle, __u32 index)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	struct py_task_search *search = &walk->task_search;
	__u64 at = (search->entry_count - index) * search->entry_words - 2;
	PY_PIN(at);
	if (at > PY_SEARCHED_ENTRIES * PY_ENTRY_WORDS - 2)
		return false;

	const __u64 *pair = search->entries + at;
	bool is_wanted = pair[0] == search->wanted_key;
	if (!search->wanted_key)
		is_wanted = pair[0] &&
			    py_read(walk, search->words, 2 * sizeof(__u64),
				    pair[0] + walk->interpreter.layout.str_ascii_data) &&
			    search->words[0] == PY_LOOP_KEY_START &&
			    search->words[1] == PY_LOOP_KEY_NEXT;
	if (is_wanted)
		search->value = pair[1];
	return is_wanted;
}

/* Sets `value` to that of `wanted_key` in a dict, or to 0. Gives true, and 0, if another thread has
 * replaced the entries meanwhile, and so may have freed those that were read. */
PY_FUNCTION int py_look_up(py_handle handle, __u64 dict)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	struct py_task_search *search = &walk->task_search;
	__u64 member = dict + walk->interpreter.asyncio.dict_keys;
	__u64 keys = dict ? py_read_word(walk, member) : 0;

	search->value = 0;
	if (!keys)
		return false;
	if (!py_load_entries(walk, search, keys))
		search->entry_count = 0;
	for (__u32 index = 0; index < PY_SEARCHED_ENTRIES && index < search->entry_count; index++) {
		if (py_try_entry(PY_HANDLE(walk), index))
			break;
	}
	if (py_read_word(walk, member) == keys)
		return false;
	search->value = 0;
	return true;
}

PY_INLINE __u64 py_running_loop(struct py_walk *walk, struct py_task_search *search)
{
	const struct py_asyncio *asyncio = &walk->interpreter.asyncio;
	__u64 thread = walk->stack.thread_state;

	if (asyncio->thread_loop)
		return py_read_word(walk, thread + asyncio->thread_loop);
	search->wanted_key = 0;
	py_look_up(PY_HANDLE(walk), py_read_word(walk, thread + asyncio->thread_dict));
	return search->value && asyncio->holder_loop
		       ? py_read_word(walk, search->value + asyncio->holder_loop)
		       : search->value;
}

PY_INLINE __u64 py_running_task(struct py_walk *walk, struct py_task_search *search)
{
	const struct py_asyncio *asyncio = &walk->interpreter.asyncio;

	search->wanted_key = py_running_loop(walk, search);
	if (!search->wanted_key)
		return 0;
	if (asyncio->thread_task)
		return py_read_word(walk, walk->stack.thread_state + asyncio->thread_task);
	/* All loops share this dict, and without the GIL the others change it at any time. */
	for (int tries = 0; tries < PY_LOOK_UP_TRIES; tries++) {
		if (!py_look_up(PY_HANDLE(walk), asyncio->current_tasks))
			break;
	}
	return search->value;
}

/* From 3.12 a default name is only a number until somebody asks for it. */
PY_INLINE bool py_copy_task_number(struct py_walk *walk, struct py_task *task, __u64 name)
{
	__u64 body = name + walk->interpreter.layout.object_length;
	__u64 tag = py_read_word(walk, body) & ~PY_INT_IS_SHARED;
	__u64 digits = py_read_word(walk, body + sizeof(tag));

	task->number = (__u32)digits;
	if (tag == 2 << PY_INT_TAG_BITS)
		task->number |= digits >> 32 << PY_DIGIT_BITS;
	return task->number && (tag == 1 << PY_INT_TAG_BITS || tag == 2 << PY_INT_TAG_BITS);
}

PY_FUNCTION int py_copy_task_name(py_handle handle, __u64 name)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	struct py_task *task = &walk->task_search.task;
	__u64 type = py_read_word(walk, name + walk->interpreter.layout.object_type);
	__u64 flags = py_read_word(walk, type + walk->interpreter.asyncio.type_flags);

	if (flags & PY_TYPE_IS_INT)
		return py_copy_task_number(walk, task, name);
	if (!(flags & PY_TYPE_IS_STR) || !py_locate_text(PY_HANDLE(walk), name, PY_PART_NAME))
		return false;
	task->number = 0;
	task->text = walk->text;
	if (task->text.size > sizeof(task->contents)) {
		task->text.size = sizeof(task->contents);
		task->text.is_cut = true;
	}

	__u64 size = task->text.size;
	PY_PIN(size);
	return size && size <= sizeof(task->contents) &&
	       py_read(walk, task->contents, size, task->text.address);
}

/* Call it after a walk, if `asyncio.task_type` is set. Fills `task_search.task` and
 * `stack.has_task`. */
PY_FUNCTION int py_find_task(py_handle handle)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk || !walk->stack.thread_state)
		return 0;

	__u64 task = py_running_task(walk, &walk->task_search);
	if (!task || !py_inherits(walk, task, walk->interpreter.asyncio.task_type))
		return 0;
	walk->task_search.running = task;

	/* Another thread may rename it meanwhile. */
	__u64 member = task + walk->interpreter.asyncio.task_name;
	__u64 name = py_read_word(walk, member);
	walk->stack.has_task =
		py_copy_task_name(PY_HANDLE(walk), name) && py_read_word(walk, member) == name;
	return 0;
}
