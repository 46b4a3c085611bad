#pragma once

/* The search for labels is compiled twice, as the walker is, and borrows a walk's means of reading.
 * This is its state, and what it asks of its surroundings.
 *
 * It is told nothing about a process but its version's layout. It finds functions, variables and
 * keys by their names, so a process has labels from its first sample on. What it remembers only
 * says where to look first. */

#include "bpf/python/env.h"
#include "bpf/python/labels/types.h"

/* The sizes of the arrays are powers of two, for PY_AT(). */
#define PY_SEARCHED_FRAMES 1024
#define PY_SEARCHED_NAMES 512 /* of a dict's keys, or of a function's variables */
#define PY_MAX_CANDIDATES 32
#define PY_MAX_TRAIL 256
#define PY_REMEMBERED_CODES 1024
#define PY_TYPE_BYTES 384

PY_INLINE __u64 py_wrap(__u64 index, __u64 count)
{
	PY_PIN(index);
	return index & (count - 1);
}

/* An element, by an index whose bound the verifier can see. */
#define PY_AT(array, index) (&(array)[py_wrap(index, sizeof(array) / sizeof((array)[0]))])

/* A frame or a code object, with a bit for each rule that it may fit. */
struct py_fit {
	__u64 subject;
	__u64 rules;
};

/* A pointer that was followed. */
struct py_footstep {
	__u64 address;
	__u64 value;
};

struct py_search {
	__u64 frames[PY_SEARCHED_FRAMES]; /* innermost first; 0 for one without variables */
	__u64 codes[PY_SEARCHED_FRAMES];  /* where the code was that each id stands for */
	__u32 first_frame;
	__u32 frame_end;
	__u8 has_code_ids;   /* the frames are those that py_code_id_at() knows */
	__u8 was_unreadable; /* what was not found may be there all the same */
	__u8 is_in_cell;     /* of the variable that was found last */
	__u8 is_tagged;      /* `object` is no address, but an int as a frame's slot holds it */

	__u32 value_count;
	struct py_value values[PY_MAX_VALUES];

	__u32 missing; /* a bit for each label */
	__u32 candidate_count;
	__u64 fitting_rules; /* of all candidates */
	__u64 met_rules;     /* the same, of all rounds */
	struct py_fit candidates[PY_MAX_CANDIDATES];
	struct py_rule rule;

	__u64 link;   /* the future, or its callback, for which the frames work; 0 if none */
	__u64 waiter; /* for `link` */
	__u64 object; /* how far a path has led */
	__u64 callee; /* of the callback that is being looked into */
	__u64 arguments;
	__u64 argument_count;
	__u64 slot;
	__u64 keys;
	__u64 split_values; /* 0 unless they are kept apart from `keys`, in the same order */
	__u64 name_digest;
	__u64 qualname_digest;
	__u64 type; /* of what `type_bytes` holds */
	__u64 type_digest;
	__u64 name_count; /* these two describe `words` */
	__u64 name_stride;
	__u64 head[PY_KEYS_HEAD_WORDS];
	__u8 code_bytes[PY_OBJECT_BYTES];
	__u8 type_bytes[2 * PY_OBJECT_BYTES];
	__u8 type_name[PY_TYPE_NAME_BYTES];
	__u64 words[4 * PY_SEARCHED_NAMES];

	__u32 trail_length;
	struct py_footstep trail[PY_MAX_TRAIL];

	/* These last from one search to the next. */
	__u64 known_names[PY_MAX_NAMES]; /* where a str with each name was seen last */
	struct py_fit known_codes[PY_REMEMBERED_CODES];
};

/* The includer defines these three. */

/* Accepts NULL, and may give it. */
PY_INLINE struct py_search *py_search_of(struct py_walk *walk);

PY_INLINE const struct py_label_plan *py_plan_of(struct py_walk *walk);

/* The id of the code in one of the first frames, or 0 if it is not known. */
PY_INLINE __u64 py_code_id_at(struct py_walk *walk, __u32 index);

/* Begins a PY_FUNCTION of the search, whose first parameter is `handle`. */
#define PY_ENTER_SEARCH()                              \
	struct py_walk *walk = PY_WALK(handle);        \
	struct py_search *search = py_search_of(walk); \
	if (!walk || !search)                          \
	return 0

/* Reads a pointer that another thread could change, and notes it to be read again at the end. */
PY_FUNCTION int py_follow(py_handle handle, __u64 address)
{
	PY_ENTER_SEARCH();

	if (!py_read(walk, &search->object, sizeof(search->object), address)) {
		search->object = 0;
		search->was_unreadable = true;
	}
	if (search->trail_length < PY_MAX_TRAIL)
		*PY_AT(search->trail, search->trail_length++) =
			(struct py_footstep){ address, search->object };
	return search->object != 0;
}

/* The same for a member of an object, as a value. */
PY_INLINE __u64 py_member(struct py_walk *walk, struct py_search *search, __u64 address)
{
	py_follow(PY_HANDLE(walk), address);
	return search->object;
}
