#pragma once

/* A cell note gives the number of the notebook cell that a file name stands for. It is a comment,
 * as a module note is. */

#include "format/pprof/module_notes.h"

/* Appends a note for each cell. False without memory. */
MUST_USE bool cell_notes_write(const struct profile *profile, note_list *notes);

bool cell_notes_is_note(const char *comment);

/* A note that is damaged says nothing. A lack of memory is left for profile_check(). */
void cell_notes_read(struct profile *profile, const char *note);
