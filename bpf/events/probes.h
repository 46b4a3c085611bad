#pragma once

/* Probes on the first instruction of a function report calls and C++ exceptions. A probe's cookie
 * is the number of its rule. */

#include "bpf/cookies.h"
#include "bpf/events/events.h"

/* From the Itanium C++ ABI. */
#define TYPE_INFO_NAME 8
#define TYPE_INFO_BASES 16
#define BASE_IS_VIRTUAL 1
#define BASE_OFFSET_SHIFT 8
#define MAX_BASE_FLAGS 3
#define VIRTUAL_WHAT 16 /* after the two destructors of std::exception */

#define MAX_DIRECT_BASES 4

SEC("?uprobe")
int on_call(struct pt_regs *context)
{
	struct occasion occasion;

	if (is_observed(&occasion) && begin_event(&occasion, probe_cookie(context)))
		finish_event(context, &occasion, 0);
	return 0;
}

static __always_inline struct throw_detail *thrown_at(__u32 slot)
{
	struct event_detail *detail = event_detail_at(slot);

	return detail ? &detail->thrown : NULL;
}

__noinline int add_thrown_type(__u32 slot, __u64 info, __u32 derived, __u32 offset)
{
	struct throw_detail *thrown = thrown_at(slot);

	if (!thrown)
		return 0;

	__u64 name = user_word(info + TYPE_INFO_NAME);
	/* A virtual table is preceded by the type_info of its class. */
	__u64 kind_name = user_word(user_word(user_word(info) - sizeof(__u64)) + TYPE_INFO_NAME);
	__u64 place = thrown->type_count;
	PY_PIN(place);
	if (!name || place >= THROWN_TYPES)
		return 0;
	thrown->types[place] = (struct thrown_type){ info, name, kind_name, derived, offset };
	thrown->type_count++;
	return 0;
}

/* A class with one plain base has a pointer to that. Any other has flags, a count and a list. */
__noinline int add_bases(__u32 slot, __u64 place)
{
	struct throw_detail *thrown = thrown_at(slot);

	if (!thrown || place >= THROWN_TYPES)
		return 0;

	struct thrown_type type = thrown->types[place];
	__u64 next = type.info + TYPE_INFO_BASES;
	__u64 word = user_word(next);
	if ((__u32)word > MAX_BASE_FLAGS)
		return add_thrown_type(slot, word, place, type.offset);

	for (__u32 i = 0; i < MAX_DIRECT_BASES && i < word >> 32; i++) {
		__u64 info = user_word(next += sizeof(__u64));
		__s64 flags = user_word(next += sizeof(__u64));
		__s64 offset = flags >> BASE_OFFSET_SHIFT;

		if (flags & BASE_IS_VIRTUAL)
			offset = user_word(user_word(thrown->object + type.offset) + offset);
		add_thrown_type(slot, info, place, type.offset + offset);
	}
	return 0;
}

__noinline int read_thrown(__u32 slot, __u64 object, __u64 info)
{
	struct throw_detail *thrown = thrown_at(slot);

	if (!thrown)
		return 0;
	thrown->object = object;
	thrown->type_count = 0;
	add_thrown_type(slot, info, 0, 0);
	for (__u64 i = 0; i < THROWN_TYPES && i < thrown->type_count; i++)
		add_bases(slot, i);
	for (__u64 i = 0; i < THROWN_WORDS; i++) {
		__u64 word = thrown->words[i] = user_word(object + i * sizeof(__u64));

		thrown->what_functions[i] = user_word(word + VIRTUAL_WHAT);
		bpf_probe_read_user_str(thrown->texts[i], THROWN_TEXT_BYTES,
					(void *)untagged(word));
	}
	return 0;
}

/* On __cxa_throw(object, type, destructor). */
SEC("?uprobe")
int on_throw(struct pt_regs *context)
{
	struct occasion occasion;

	if (!is_observed(&occasion) || !begin_event(&occasion, probe_cookie(context)))
		return 0;
	read_thrown(occasion.slot, first_argument(context), second_argument(context));
	finish_event(context, &occasion, sizeof(struct throw_detail));
	return 0;
}
