#pragma once

/* The marks with which BPF times the spans that may be stalls: an event loop away from its poll,
 * or one hold of the GIL that others wait for. */

#include "base/vector.h"
#include "capture/programs.h"

struct stall_entry {
	struct stall_key key;
	struct stall_mark mark;
};

typedef VECTOR(struct stall_entry) stall_entries;

struct stall_marks {
	/* Replaces the contents. False without memory. */
	bool (*read_all)(void *context, stall_entries *entries);
	/* Fills in the mark of `entry->key`. False if there is none. */
	bool (*read)(void *context, struct stall_entry *entry);
	/* Adds a mark, unless there is one. */
	void (*add)(void *context, const struct stall_entry *entry);
	void (*forget)(void *context, const struct stall_key *key);
	void *context;
};

/* Those of the loaded programs. */
struct stall_marks stall_marks_of(struct programs *programs);
