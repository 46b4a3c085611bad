#pragma once

/* Module notes carry what `--frames mixed` must know of a module, and pprof has no field for: its
 * roles, and which of its addresses are in an evaluator. Each is a comment that begins with #,
 * which pprof keeps through a merge and never shows. docs/formats.md has the syntax. */

#include "profile/model.h"

typedef VECTOR(char *) note_list;

/* Fills an empty list with a note for each mapping whose path does not tell all. The list needs
 * module_notes_free() in any case. False without memory. */
MUST_USE bool module_notes_write(const struct profile *profile, note_list *notes);

void module_notes_free(note_list *notes);

/* The notes of a profile that is being read. A zeroed one has none. */
struct module_notes {
	struct table modules; /* by build id and path */
};

bool module_notes_is_note(const char *comment);

/* A note that is damaged says nothing. False without memory. */
MUST_USE bool module_notes_add(struct module_notes *notes, const char *note);

/* What the notes say of one module. */
struct module_note {
	uint8_t roles;
	struct table evaluator_addresses;
};

/* Sets `*note` to that on a mapping of `profile`, or to NULL. False without memory. */
MUST_USE bool module_notes_find(const struct module_notes *notes, const struct profile *profile,
				const struct profile_mapping *mapping,
				const struct module_note **note);

void module_notes_clear(struct module_notes *notes);
