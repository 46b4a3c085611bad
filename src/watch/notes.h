#pragma once

/* The notes of an event are what BPF has copied of a process's Python objects. They are read like
 * the process's memory, as it was at the event. */

#include "capture/sample.h"
#include "watch/constants.h"

typedef VECTOR(const struct note *) note_list;

/* It points into the sample, and must stay where it is. */
struct notes {
	struct memory memory;
	struct constants constants;
	note_list copies; /* by address */
	note_list others; /* in their order */
};

/* False without memory. The notes must be cleared either way. */
MUST_USE bool notes_open(struct notes *notes, const struct sample *sample,
			 struct constants constants);

/* What follows a note, or NULL if that has another size. */
static inline const void *note_contents(const struct note *note, size_t size)
{
	return note->size == size ? note + 1 : NULL;
}

/* The address of a type's __module__, or 0. */
uint64_t notes_module_of(const struct notes *notes, uint64_t type);

void notes_clear(struct notes *notes);
