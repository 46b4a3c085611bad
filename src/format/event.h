#pragma once

/* Writing the events of `watch`: as text, as JSON, or into a profile. */

#include "format/traceback.h"
#include "profile/event.h"
#include "profile/profile.h"

/* What happened, in a few words and without a newline: "(std::out_of_range) no such row". */
void event_print_title(FILE *stream, const struct event *event);

/* A heading, and unless the event is a repeat its traceback. */
void event_write_text(FILE *stream, const struct event *event,
		      const struct traceback_options *options);

/* The event as one line of JSON. */
MUST_USE struct error *event_write_json(FILE *stream, const struct event *event);

/* A profile that counts events. */
MUST_USE struct error *event_profile_new(struct profile **out);
MUST_USE struct error *event_profile_add(struct profile *profile, const struct event *event);

/* Events that got no stack. `place` is their innermost frame, or NULL if that is unknown too. */
MUST_USE struct error *event_profile_add_skipped(struct profile *profile, const char *rule,
						 const struct frame *place, uint64_t count);
