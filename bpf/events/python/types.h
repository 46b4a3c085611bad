#pragma once

/* Whether an exception's type, or one of its bases, is the one that a rule names. Types are matched
 * by name at each raise, so one that is defined later needs nothing special. */

#include "bpf/events/python/reading.h"

const volatile struct type_filter type_filters[MAX_EVENT_RULES] = {};

/* The name of a built-in type lies in a file's pages, which a fork does not have until it touches
 * them. So user space also gives, by space, the address of each rule's PyExc_ variable. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct builtin_exceptions);
} builtin_exceptions SEC(".maps");

static __always_inline const volatile struct type_filter *filter_of(__u64 rule)
{
	return PY_AT(type_filters, rule);
}

/* Whether a span has what a filter has from `start` on. It goes by words, to spare the stack. */
__noinline int is_in_filter(__u64 span, __u32 rule, __u32 start)
{
	const volatile struct type_filter *filter = filter_of(rule);
	__u64 size = span_size(span);

	if (start + size > filter->length)
		return false;
	PY_ROLLED
	for (__u64 done = 0; done < SPAN_BYTES; done += sizeof(__u64)) {
		__u64 count = size - done;
		__u64 theirs = 0;
		__u64 ours = 0;

		PY_PIN(count);
		if ((__s64)count <= 0)
			break;
		if (count > sizeof(__u64))
			count = sizeof(__u64);
		PY_PIN(count);
		if (count > sizeof(__u64) ||
		    bpf_probe_read_user(&theirs, count, (void *)(span_start(span) + done)) ||
		    bpf_probe_read_kernel(&ours, count,
					  (void *)PY_AT(filter->text, start + done)) ||
		    theirs != ours)
			return false;
	}
	return true;
}

/* Whether the filter's qualifier, from `start` on, is a dotted name's first few parts or all. */
__noinline int is_qualified_by(__u64 span, __u32 rule, __u32 start)
{
	__u64 size = filter_of(rule)->name_start - 1 - start;

	return size <= span_size(span) &&
	       is_in_filter(span_of(span_start(span), size), rule, start) &&
	       (size == span_size(span) || BEGINS_WITH(span_start(span) + size, "."));
}

/* A package offers the classes of its submodules, and a module those of its C half. */
__noinline int has_qualifier(__u64 space, __u64 type, __u32 rule)
{
	const struct py_interpreter *python = python_of(space);

	if (!python)
		return false;

	__u64 module = str_span(space, module_of(space, type));
	__u64 qualname = str_span(space, user_word(type + py_type_qualname(&python->places)));
	__u64 size = span_size(module);
	if (is_qualified_by(module, rule, 0) || is_qualified_by(qualname, rule, 0))
		return true;
	if (size && BEGINS_WITH(span_start(module), "_") &&
	    is_qualified_by(span_of(span_start(module) + 1, size - 1), rule, 0))
		return true;
	return is_in_filter(module, rule, 0) && *PY_AT(filter_of(rule)->text, size) == '.' &&
	       is_qualified_by(qualname, rule, size + 1);
}

/* Whether a name, which may be dotted, ends in the filter's last part. */
__noinline int has_last_part(__u64 name, __u32 rule)
{
	const volatile struct type_filter *filter = filter_of(rule);
	__u64 size = filter->length - filter->name_start;
	__u64 start = span_start(name) + span_size(name) - size;

	return size <= span_size(name) &&
	       (size == span_size(name) || (!filter->is_builtin && BEGINS_WITH(start - 1, "."))) &&
	       is_in_filter(span_of(start, size), rule, filter->name_start);
}

/* The name is in UTF-8, unless that of a class has to stand in for it. */
__noinline __u64 type_name_span(__u64 space, __u64 type)
{
	const struct py_interpreter *python = python_of(space);

	if (!python)
		return 0;

	__u64 name = c_string_span(user_word(type + python->places.type_name));
	if (name || !(flags_of(python, type) & PY_TYPE_IS_ON_HEAP))
		return name;
	return str_span(space, user_word(type + py_type_qualname(&python->places) - WORD(2)));
}

__noinline int is_named_type(__u64 space, __u64 type, __u32 rule)
{
	const struct py_interpreter *python = python_of(space);
	const volatile struct type_filter *filter = filter_of(rule);
	__u64 name = type_name_span(space, type);

	if (!name) {
		struct builtin_exceptions *known = bpf_map_lookup_elem(&builtin_exceptions, &space);

		return known && type && user_word(*PY_AT(known->variables, rule)) == type;
	}
	if (!python || !has_last_part(name, rule))
		return false;
	if (flags_of(python, type) & PY_TYPE_IS_ON_HEAP)
		return !filter->is_builtin &&
		       (!filter->name_start || has_qualifier(space, type, rule));
	return !filter->name_start || is_qualified_by(name, rule, 0);
}

__noinline int passes_filter(__u64 space, __u64 type, __u32 rule)
{
	const struct py_interpreter *python = python_of(space);

	if (!python || !filter_of(rule)->length)
		return python != NULL;

	/* The last of the bases is `object`. */
	__u64 bases = user_word(type + python->places.type_mro);
	__u64 count = user_word(bases + python->layout.object_length);
	PY_ROLLED
	for (__u64 i = 0; i < MAX_BASES && i + 1 < count; i++) {
		if (is_named_type(space, user_word(bases + python->places.tuple_items + WORD(i)),
				  rule))
			return true;
	}
	return false;
}

/* Equal for the same class in all processes. */
__noinline __u64 digest_type(__u64 space, __u64 type)
{
	const struct py_interpreter *python = python_of(space);

	if (!python)
		return 0;
	if (!(flags_of(python, type) & PY_TYPE_IS_ON_HEAP))
		return type - python->code_type;

	__u64 qualname = str_span(space, user_word(type + py_type_qualname(&python->places)));
	return mix_span(mix_span(0, qualname), str_span(space, module_of(space, type)));
}
