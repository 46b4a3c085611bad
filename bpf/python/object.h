#pragma once

/* What the readers of tasks and of labels both know of Python's types, ints and dicts. */

#include "bpf/python/env.h"

#define PY_MAX_SUBCLASS_DEPTH 8

/* Flags of a type. */
#define PY_TYPE_HAS_INLINE_VALUES (1ULL << 2) /* from 3.13 */
#define PY_TYPE_HAS_MANAGED_DICT (1ULL << 4)  /* from 3.11 */
#define PY_TYPE_IS_INT (1ULL << 24)
#define PY_TYPE_IS_LIST (1ULL << 25)
#define PY_TYPE_IS_TUPLE (1ULL << 26)
#define PY_TYPE_IS_BYTES (1ULL << 27)
#define PY_TYPE_IS_STR (1ULL << 28)
#define PY_TYPE_IS_DICT (1ULL << 29)

/* From 3.12 an int's count of digits has these below it. */
#define PY_INT_TAG_BITS 3
#define PY_INT_IS_NEGATIVE (1ULL << 1)
#define PY_INT_IS_SHARED (1ULL << 2)
#define PY_DIGIT_BITS 30

/* The array of a dict's keys object. Each entry ends in a key and a value, and may start with a
 * hash. */
struct py_entries {
	__u64 address;
	__u64 count;
	__u64 usable; /* how many more fit */
	__u64 words;  /* in each */
};

/* `head` has the first PY_KEYS_HEAD_WORDS of the keys object at `address`. */
PY_INLINE struct py_entries py_entries_in(const struct py_layout *layout, const __u64 *head,
					  __u64 address)
{
	const struct py_dict_keys *keys = (const struct py_dict_keys *)head;
	const struct py_old_dict_keys *old = (const struct py_old_dict_keys *)head;

	if (layout->frame_model != PY_FRAMES_HEAP)
		return (struct py_entries){ address + sizeof(*keys) +
						    (1ULL << (keys->log2_index_bytes & 63)),
					    keys->entry_count, keys->usable,
					    PY_ENTRY_WORDS - (keys->has_only_str_keys != 0) };

	__u64 index_width = old->slot_count <= 0xff ? 1 : old->slot_count <= 0xffff ? 2 : 4;
	return (struct py_entries){ address + sizeof(*old) + old->slot_count * index_width,
				    old->entry_count, old->usable, PY_ENTRY_WORDS };
}

/* Whether an object takes its layout from that type. It needs asyncio to have been found. */
PY_INLINE bool py_inherits(struct py_walk *walk, __u64 object, __u64 base)
{
	__u64 type = py_read_word(walk, object + walk->interpreter.layout.object_type);

	for (int depth = 0; type && depth < PY_MAX_SUBCLASS_DEPTH; depth++) {
		if (type == base)
			return true;
		type = py_read_word(walk, type + walk->interpreter.asyncio.type_base);
	}
	return false;
}
