#pragma once

/* What the readers of speedscope's format and of trace events share. Both add up a timeline into
 * the time of each stack. */

#include <jansson.h>

#include "format/stack_builder.h"

struct timeline_reader {
	struct stack_builder builder;
	bool is_own;        /* stacktap wrote the file */
	long double factor; /* from the file's numbers to the profile's */
};

/* The text under `key`, or "". */
static inline const char *text_member(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* A whole number, however it is spelled, or else `otherwise`. */
int64_t whole_number(const json_t *number, int64_t otherwise);

/* Gives the profile its sample type. `title` is TYPE/UNIT in stacktap's own files. `unit` is that
 * of the file's numbers, or "none". */
MUST_USE struct error *timeline_set_type(struct timeline_reader *reader, const char *title,
					 const char *unit);

/* A number of the file, in the profile's unit. */
MUST_USE struct error *timeline_amount(const struct timeline_reader *reader, const json_t *object,
				       const char *key, int64_t *amount);
MUST_USE struct error *timeline_number(const struct timeline_reader *reader, const json_t *number,
				       int64_t *amount);

/* Gives a frame's location, or 0 for one that is no call but a heading. `kind` may be empty. */
MUST_USE struct error *timeline_location(struct timeline_reader *reader, const char *name,
					 const char *kind, const json_t *place, uint32_t *location);
