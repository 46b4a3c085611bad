#pragma once

/* The search for labels reads the values that a plan's rules lead to, from the frames of a thread
 * or a task, and then from those of the tasks that wait for it. See search.h for how to include it.
 */

#include "bpf/python/labels/waiters.h"

#define PY_MAX_LINKS 16

PY_INLINE bool py_copy_number(struct py_walk *walk, struct py_search *search,
			      struct py_value *value)
{
	__u64 body = search->object + walk->interpreter.layout.object_length;
	__u32 *digits = (__u32 *)search->head;

	if (!py_read(walk, &walk->word, sizeof(walk->word), body))
		return false;

	__u64 count = walk->word;
	if (walk->interpreter.places.minor >= 12) {
		value->is_negative = (count & PY_INT_IS_NEGATIVE) != 0;
		count >>= PY_INT_TAG_BITS;
	} else {
		value->is_negative = (__s64)count < 0;
		count = value->is_negative ? -count : count;
	}
	search->head[0] = search->head[1] = 0;
	PY_PIN(count);
	if (count > 3 ||
	    (count && !py_read(walk, digits, count * sizeof(*digits), body + sizeof(__u64))))
		return false;
	value->magnitude = digits[0] | (__u64)digits[1] << PY_DIGIT_BITS |
			   (__u64)digits[2] << 2 * PY_DIGIT_BITS;
	return !(digits[2] >> (64 - 2 * PY_DIGIT_BITS));
}

PY_INLINE bool py_copy_text(struct py_walk *walk, struct py_search *search, struct py_value *value,
			    bool is_bytes)
{
	if (!py_locate_text(PY_HANDLE(walk), search->object,
			    is_bytes ? PY_PART_LINES : PY_PART_NAME))
		return false;
	value->text = walk->text;
	if (value->text.size > sizeof(value->contents)) {
		value->text.size = sizeof(value->contents);
		value->text.is_cut = true;
	}

	__u64 size = value->text.size;
	PY_PIN(size);
	return size <= sizeof(value->contents) &&
	       (!size || py_read(walk, value->contents, size, value->text.address));
}

/* Appends `object` to the values, if it is of a type that makes one. */
PY_FUNCTION int py_add_value(py_handle handle, __u32 rule, __u32 part)
{
	PY_ENTER_SEARCH();

	__u64 count = search->value_count;
	PY_PIN(count);
	if (count >= PY_MAX_VALUES)
		return false;

	struct py_value *value = &search->values[count];
	__u64 flags =
		search->is_tagged ? PY_TYPE_IS_INT : py_type_flags(walk, search, search->object);

	value->rule = rule;
	value->part = part;
	value->is_number = (flags & PY_TYPE_IS_INT) != 0;
	if (search->is_tagged) {
		__s64 number = (__s64)search->object >> 2;

		value->is_negative = number < 0;
		value->magnitude = number < 0 ? -number : number;
	} else if (value->is_number
			   ? !py_copy_number(walk, search, value)
			   : !(flags & (PY_TYPE_IS_STR | PY_TYPE_IS_BYTES)) ||
				     !py_copy_text(walk, search, value, flags & PY_TYPE_IS_BYTES)) {
		search->was_unreadable |= (flags & (PY_TYPE_IS_STR | PY_TYPE_IS_BYTES)) != 0;
		return false;
	}
	search->value_count++;
	return true;
}

/* Follows one part of `rule`, which has that number, from a frame. */
PY_FUNCTION int py_read_part(py_handle handle, __u64 frame, __u32 number, __u32 part)
{
	PY_ENTER_SEARCH();

	const struct py_path_step *path = *PY_AT(search->rule.parts, part);
	__u32 trail_length = search->trail_length;

	search->was_unreadable = false;
	if (path->kind == PY_PATH_END)
		return false;
	if (py_take_variable(PY_HANDLE(walk), frame, path->operand) && py_take_steps(walk, path)) {
		if (search->rule.label == PY_LINK) {
			search->link = search->object;
			return true;
		}
		if (py_add_value(PY_HANDLE(walk), number, part))
			return true;
	}
	/* A later part that is absent changes the label, so its way there has to hold too. */
	if (!part)
		search->trail_length = trail_length;
	return false;
}

/* Whether the rule settles its label in this frame. If memory could not be read, it settles that
 * there is none: a route without its prefix, or an outer call's value, would be another's label. */
PY_INLINE bool py_read_parts(struct py_walk *walk, struct py_search *search, __u64 frame,
			     __u32 number)
{
	__u32 value_count = search->value_count;

	if (!py_read_part(PY_HANDLE(walk), frame, number, 0))
		return search->was_unreadable;
	for (__u32 part = 1; part < PY_MAX_PARTS; part++) {
		if (!py_read_part(PY_HANDLE(walk), frame, number, part) && search->was_unreadable) {
			search->value_count = value_count;
			break;
		}
	}
	return true;
}

/* Whether a candidate fits a rule that is still wanted. If so, the rule is in `rule`, and the
 * function in `code_bytes`. */
PY_FUNCTION int py_prepare_rule(py_handle handle, __u32 number, __u32 candidate)
{
	PY_ENTER_SEARCH();

	const struct py_fit *fit = PY_AT(search->candidates, candidate);
	const struct py_rule *rule = PY_AT(py_plan_of(walk)->rules, number);

	if (!(fit->rules >> (number & 63) & 1) || !(search->missing >> (rule->label & 31) & 1))
		return false;
	search->rule = *rule;
	return py_load_function(walk, fit->subject + walk->interpreter.layout.frame_code) &&
	       py_name_function(PY_HANDLE(walk)) && py_is_function_of(walk, search, rule);
}

/* Tries a rule on each candidate, from the innermost. */
PY_FUNCTION int py_apply_rule(py_handle handle, __u32 number)
{
	PY_ENTER_SEARCH();

	if (!(search->fitting_rules >> (number & 63) & 1) || !(search->missing & ~(1U << PY_LINK)))
		return 0;
	PY_ROLLED
	for (__u32 i = 0; i < PY_MAX_CANDIDATES && i < *(volatile __u32 *)&search->candidate_count;
	     i++) {
		__u64 frame = PY_AT(search->candidates, i)->subject;

		if (!py_prepare_rule(PY_HANDLE(walk), number, i) ||
		    !py_read_parts(walk, search, frame, number))
			continue;
		search->missing &= ~(1U << (search->rule.label & 31));
		break;
	}
	return 0;
}

/* Lists the frames that fit a rule. */
PY_FUNCTION int py_find_candidates(py_handle handle)
{
	PY_ENTER_SEARCH();

	const volatile struct py_search *fresh = search;

	search->candidate_count = 0;
	search->fitting_rules = 0;
	PY_ROLLED
	for (__u32 i = 0; i < PY_SEARCHED_FRAMES && fresh->first_frame + i < fresh->frame_end; i++)
		py_consider_frame(PY_HANDLE(walk), search->first_frame + i);
	search->met_rules |= search->fitting_rules;
	return search->candidate_count != 0;
}

/* Applies the rules to the frames. If a label is then still missing, it moves on to whoever waits
 * for them, and gives true if there is one. */
PY_FUNCTION int py_search_round(py_handle handle)
{
	PY_ENTER_SEARCH();

	if (py_find_candidates(PY_HANDLE(walk))) {
		/* From the first rule for a label, and round to those for links. */
		PY_ROLLED
		for (__u32 i = 0; i < PY_MAX_RULES; i++)
			py_apply_rule(PY_HANDLE(walk),
				      (py_plan_of(walk)->link_count + i) % PY_MAX_RULES);
	}
	search->missing &= ~(1U << PY_LINK);
	return search->missing && search->link && walk->interpreter.asyncio.task_type &&
	       py_find_waiter(PY_HANDLE(walk));
}

/* Whether each pointer that was followed is still there. Then nothing that was read was freed. */
PY_FUNCTION int py_trail_holds(py_handle handle)
{
	PY_ENTER_SEARCH();

	PY_ROLLED
	for (__u32 i = 0; i < PY_MAX_TRAIL && i < *(volatile __u32 *)&search->trail_length; i++) {
		const struct py_footstep *step = PY_AT(search->trail, i);

		if (py_read_word(walk, step->address) != step->value)
			return false;
	}
	return true;
}

/* Reads from the first `frame_count` of `frames`. `task` is the asyncio task that they belong to,
 * or 0. Gives how many of `values` it has filled. It is inline, since BPF allows only eight calls
 * in depth. */
PY_INLINE __u32 py_read_labels(struct py_walk *walk, __u32 frame_count, __u64 task, bool holds_gil)
{
	struct py_search *search = py_search_of(walk);
	const struct py_places *places = &walk->interpreter.places;

	if (!search || !places->minor || !frame_count)
		return 0;
	search->first_frame = 0;
	search->frame_end = frame_count;
	search->has_code_ids = true;
	search->value_count = 0;
	search->trail_length = 0;
	search->type = 0;
	search->met_rules = 0;
	search->link = task;
	search->missing = py_plan_of(walk)->labels | 1U << PY_LINK;
	PY_ROLLED
	for (int round = 0; round < PY_MAX_LINKS && py_search_round(PY_HANDLE(walk));)
		round++;
	if (holds_gil && !places->is_free_threaded)
		return search->value_count;
	return search->value_count && py_trail_holds(PY_HANDLE(walk)) ? search->value_count : 0;
}
