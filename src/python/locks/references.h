#pragma once

/* What a frame can reach by the names in its code: its variables, the globals that it names, and
 * the attributes of those that it names. This gives a lock its name, and shows which frames may
 * have called its methods. */

#include "python/locks/lock_frame.h"

#define MAX_REFERENCE_STEPS 3

struct reference {
	uint64_t target; /* unwrapped, if it is a lock */
	uint64_t names[MAX_REFERENCE_STEPS];
	size_t name_count;
	bool is_indirect; /* the names lead to a container of the target, or to its method */
};

typedef VECTOR(struct reference) references;

/* Fills an empty list. Shorter references come first, and globals before variables. */
void references_read(struct lock_reader *reader, const struct lock_frame *frame, references *all);

/* What the frame calls the lock, such as `self.lock`, for the caller to free. It may be NULL. */
char *references_name(struct lock_reader *reader, const struct lock_frame *frame, uint64_t lock);

/* Appends the items of the frame's globals. */
void references_globals(struct lock_reader *reader, const struct lock_frame *frame,
			dict_items *globals);
