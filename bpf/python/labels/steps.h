#pragma once

/* This part of the search for labels takes one step along a path: to an attribute, to a dict's
 * value or to a sequence's item. It reads what is stored and runs no code, so a property leads
 * nowhere. Each function leaves its result in `object`. */

#include "bpf/python/labels/names.h"

#define PY_SEARCHED_CLASSES 16

/* From 3.13 an array of values starts with a word that has these bytes. */
#define PY_VALUES_CAPACITY 0
#define PY_VALUES_ARE_INLINE 2
#define PY_VALUES_ARE_VALID 3

/* A descriptor has three pointers, and then the definition of its member: a name, a type and an
 * offset. Both of these types are pointers to objects. */
#define PY_SLOT_DEFINITION 3
#define PY_MEMBER_OBJECT 6
#define PY_MEMBER_BOUND_OBJECT 16

/* Takes the value of a name in `keys`. */
PY_FUNCTION int py_look_in_keys(py_handle handle, __u32 name)
{
	PY_ENTER_SEARCH();

	if (!py_read(walk, search->head, sizeof(search->head), search->keys)) {
		search->was_unreadable = true;
		return false;
	}

	struct py_entries entries =
		py_entries_in(&walk->interpreter.layout, search->head, search->keys);
	__u64 stride = entries.words;
	__u64 first_key = entries.address + (stride - 2) * sizeof(__u64);
	if (!py_find_name(PY_HANDLE(walk), first_key, entries.count, stride, name))
		return false;

	__u64 values = search->split_values;
	if (!values)
		return py_follow(PY_HANDLE(walk),
				 first_key + (search->slot * stride + 1) * sizeof(__u64));
	if (walk->interpreter.places.minor >= 13) {
		const __u8 *facts = (const __u8 *)search->head;

		if (!py_read(walk, search->head, sizeof(__u64), values) ||
		    search->slot >= facts[PY_VALUES_CAPACITY] ||
		    (facts[PY_VALUES_ARE_INLINE] && !facts[PY_VALUES_ARE_VALID]))
			return false;
		values += sizeof(__u64);
	}
	return py_follow(PY_HANDLE(walk), values + search->slot * sizeof(__u64));
}

/* These three set `keys` and `split_values`. */

PY_FUNCTION int py_open_dict(py_handle handle, __u64 dict)
{
	PY_ENTER_SEARCH();

	if (!dict)
		return false;
	search->keys = py_member(walk, search, dict + walk->interpreter.places.dict_keys);
	search->split_values = py_read_word(walk, dict + walk->interpreter.places.dict_values);
	return search->keys != 0;
}

/* From 3.11 an instance has only an array of values until something needs a real dict. Pointers to
 * either are in front of the object. */
PY_FUNCTION int py_open_instance(py_handle handle, __u64 object)
{
	PY_ENTER_SEARCH();

	const struct py_places *places = &walk->interpreter.places;
	__u64 flags = py_type_flags(walk, search, object);

	if (places->minor < 11 || !(flags & PY_TYPE_HAS_MANAGED_DICT)) {
		__s64 offset = (__s64)py_type_word(search, places->type_dict_offset);

		return flags && offset > 0 &&
		       py_open_dict(PY_HANDLE(walk), py_member(walk, search, object + offset));
	}

	__u64 dict = py_member(walk, search, object - (places->is_free_threaded ? 8 : 24));
	__u64 values = 0;

	if (places->minor == 12 && dict & 1)
		values = dict + 1;
	else if (dict)
		return py_open_dict(PY_HANDLE(walk), dict);
	else if (places->minor == 11)
		values = py_member(walk, search, object - 32);
	else if (places->minor >= 13 && flags & PY_TYPE_HAS_INLINE_VALUES)
		values = object + (places->minor == 13
					   ? places->header
					   : py_type_word(search, places->type_basic_size));
	search->keys = py_read_word(walk, search->type + places->type_shared_keys);
	search->split_values = values;
	return values != 0;
}

/* `member` points to one class in a method resolution order. */
PY_FUNCTION int py_open_class(py_handle handle, __u64 member)
{
	PY_ENTER_SEARCH();

	__u64 dict = py_read_word(walk, member) + walk->interpreter.places.type_dict;

	return py_open_dict(PY_HANDLE(walk), py_read_word(walk, dict));
}

/* If `object` is the descriptor of a slot, goes on to what that holds in the instance. */
PY_FUNCTION int py_take_slot(py_handle handle, __u64 instance)
{
	PY_ENTER_SEARCH();

	__u64 member = search->object + walk->interpreter.places.header +
		       PY_SLOT_DEFINITION * sizeof(__u64);

	if (!py_is_of_kind(PY_HANDLE(walk), search->object, PY_KIND_SLOT))
		return true;
	if (!py_read(walk, search->head, 3 * sizeof(__u64), py_read_word(walk, member)))
		return false;

	__u32 type = (__u32)search->head[1];
	return (type == PY_MEMBER_OBJECT || type == PY_MEMBER_BOUND_OBJECT) &&
	       py_follow(PY_HANDLE(walk), instance + search->head[2]);
}

PY_INLINE bool py_take_attribute(struct py_walk *walk, struct py_search *search, __u64 object,
				 __u32 name)
{
	const struct py_places *places = &walk->interpreter.places;

	search->was_unreadable = false;
	if (py_open_instance(PY_HANDLE(walk), object) && py_look_in_keys(PY_HANDLE(walk), name))
		return true;
	/* What a class has is only a default, which an attribute that was not read could hide. */
	if (search->was_unreadable || !py_load_type(PY_HANDLE(walk), object))
		return false;

	__u64 order = py_type_word(search, places->type_mro);
	__u64 count = py_length(walk, order);

	/* The last class is `object`, which has nothing to offer. */
	PY_ROLLED
	for (__u64 i = 0; i < PY_SEARCHED_CLASSES && i + 1 < count; i++) {
		if (py_open_class(PY_HANDLE(walk),
				  order + places->tuple_items + i * sizeof(__u64)) &&
		    py_look_in_keys(PY_HANDLE(walk), name))
			return py_take_slot(PY_HANDLE(walk), object);
	}
	return false;
}

PY_FUNCTION int py_take_item(py_handle handle, __u64 sequence, __u32 index)
{
	PY_ENTER_SEARCH();

	const struct py_places *places = &walk->interpreter.places;
	__u64 flags = py_type_flags(walk, search, sequence);

	if (!(flags & (PY_TYPE_IS_TUPLE | PY_TYPE_IS_LIST)) || index >= py_length(walk, sequence))
		return false;

	__u64 items = flags & PY_TYPE_IS_TUPLE
			      ? sequence + places->tuple_items
			      : py_member(walk, search, sequence + places->list_items);
	return py_follow(PY_HANDLE(walk), items + index * sizeof(__u64));
}

PY_FUNCTION int py_take_step(py_handle handle, __u32 kind, __u32 operand)
{
	PY_ENTER_SEARCH();

	__u64 object = search->object;

	if (search->is_tagged)
		return false;
	if (kind == PY_PATH_ATTRIBUTE)
		return py_take_attribute(walk, search, object, operand);
	if (kind == PY_PATH_INDEX)
		return py_take_item(PY_HANDLE(walk), object, operand);
	return py_type_flags(walk, search, object) & PY_TYPE_IS_DICT &&
	       py_open_dict(PY_HANDLE(walk), object) && py_look_in_keys(PY_HANDLE(walk), operand);
}

/* Takes all steps after the variable, whose value is in `object`. */
PY_INLINE bool py_take_steps(struct py_walk *walk, const struct py_path_step *path)
{
	PY_ROLLED
	for (int i = 1; i < PY_MAX_STEPS && path[i].kind != PY_PATH_END; i++) {
		if (!py_take_step(PY_HANDLE(walk), path[i].kind, path[i].operand))
			return false;
	}
	return true;
}
