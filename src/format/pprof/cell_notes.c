#include "format/pprof/cell_notes.h"

#include <inttypes.h>
#include <stdio.h>

#define PREFIX "#stacktap cell "

bool cell_notes_write(const struct profile *profile, note_list *notes)
{
	table_for_each(uint32_t, number, &profile->cells) {
		char *note;

		if (asprintf(&note, PREFIX "%" PRIu32 " %s", *number,
			     profile_string(profile, *(const uint32_t *)table_key(number))) < 0)
			return false;
		if (!vector_push(notes, note)) {
			free(note);
			return false;
		}
	}
	return true;
}

bool cell_notes_is_note(const char *comment)
{
	return starts_with(comment, PREFIX);
}

void cell_notes_read(struct profile *profile, const char *note)
{
	char *end;
	unsigned long long number = strtoull(note + strlen(PREFIX), &end, 10);

	if (*end == ' ' && number <= UINT32_MAX)
		profile_note_cell(profile, profile_intern_string(profile, end + 1),
				  (uint32_t)number);
}
