#pragma once

/* This part of the search for labels finds a name among strs, and tells what an object is. */

#include "bpf/python/labels/search.h"
#include "bpf/python/object.h"
#include "bpf/python/text.h"

/* Whether the str at `index` in `words` is the name. The first round over them looks only at the
 * str that had the name last time. */
PY_FUNCTION int py_try_name(py_handle handle, __u32 index, __u32 name)
{
	PY_ENTER_SEARCH();

	bool is_first_round = index < search->name_count;
	__u64 place = is_first_round ? index : index - search->name_count;
	__u64 key = *PY_AT(search->words, place * search->name_stride);
	__u64 *known = PY_AT(search->known_names, name);

	if (!key || (is_first_round && key != *known))
		return false;

	/* The str may be the last thing on its page. */
	const struct py_layout *layout = &walk->interpreter.layout;
	__u8 *bytes = walk->text_bytes;
	bool is_whole = py_read(walk, bytes, layout->str_ascii_data + PY_MAX_NAME_BYTES, key);

	if (!is_whole && !py_read(walk, bytes, layout->object_length + sizeof(__u64), key)) {
		search->was_unreadable = true;
		return false;
	}

	__u64 length = py_u64(bytes, layout->object_length);
	if (length > PY_MAX_NAME_BYTES ||
	    (!is_whole &&
	     !py_read(walk, bytes, py_wrap(layout->str_ascii_data + length, 512), key)) ||
	    !(py_u32(bytes, layout->str_state) >> (layout->str_kind_shift & 31) & PY_STR_ASCII) ||
	    py_digest_words(py_plan_of(walk)->seed, bytes + layout->str_ascii_data,
			    py_wrap(length, 2ULL * PY_MAX_NAME_BYTES),
			    PY_MAX_NAME_BYTES) != *PY_AT(py_plan_of(walk)->names, name))
		return false;
	*known = key;
	search->slot = place;
	return true;
}

/* Looks through `count` pointers, which begin at `address` and are `stride` words apart. Sets
 * `slot` to the index of the one that is the name. */
PY_FUNCTION int py_find_name(py_handle handle, __u64 address, __u64 count, __u32 stride, __u32 name)
{
	PY_ENTER_SEARCH();

	search->name_count = count < PY_SEARCHED_NAMES ? count : PY_SEARCHED_NAMES;
	search->name_stride = stride;
	if (!count)
		return false;

	__u64 size = ((search->name_count - 1) * stride + 1) * sizeof(__u64);
	if (!py_read(walk, search->words, py_wrap(size, sizeof(search->words)), address)) {
		search->was_unreadable = true;
		return false;
	}
	PY_ROLLED
	for (__u32 index = 0; index < 2 * PY_SEARCHED_NAMES; index++) {
		if (index >= 2 * *(volatile __u64 *)&search->name_count)
			break;
		if (py_try_name(PY_HANDLE(walk), index, name))
			return true;
	}
	return false;
}

/* Brings the type of an object into `type_bytes`. */
PY_FUNCTION int py_load_type(py_handle handle, __u64 object)
{
	PY_ENTER_SEARCH();

	__u64 type = object ? py_read_word(walk, object + walk->interpreter.layout.object_type) : 0;

	if (type && type == search->type)
		return true;
	search->type_digest = 0;
	search->type = type && py_read(walk, search->type_bytes, PY_TYPE_BYTES, type) ? type : 0;
	search->was_unreadable |= object && !search->type;
	return search->type != 0;
}

PY_INLINE __u64 py_type_word(const struct py_search *search, __u64 offset)
{
	return *(const py_word *)(search->type_bytes + py_wrap(offset, 512));
}

/* 0 if the object cannot be read. */
PY_INLINE __u64 py_type_flags(struct py_walk *walk, struct py_search *search, __u64 object)
{
	return py_load_type(PY_HANDLE(walk), object)
		       ? py_type_word(search, walk->interpreter.places.type_flags)
		       : 0;
}

PY_FUNCTION int py_is_of_kind(py_handle handle, __u64 object, __u32 kind)
{
	PY_ENTER_SEARCH();

	if (!py_load_type(PY_HANDLE(walk), object))
		return false;
	if (!search->type_digest &&
	    py_read(walk, search->type_name, PY_TYPE_NAME_BYTES,
		    py_type_word(search, walk->interpreter.places.type_name)))
		search->type_digest = py_digest_type_name(search->type_name);

	__u64 checked = kind;
	PY_PIN(checked);
	return checked < PY_KIND_COUNT && search->type_digest == py_plan_of(walk)->kinds[checked];
}

/* Of a tuple or a list; 0 if it cannot be read. */
PY_INLINE __u64 py_length(struct py_walk *walk, __u64 sequence)
{
	return py_read_word(walk, sequence + walk->interpreter.layout.object_length);
}
