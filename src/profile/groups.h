#pragma once

/* Groups of samples: what people call the value of a label, and the group frames that put it at the
 * outer end of a stack. */

#include "profile/model.h"
#include "shape/label_query.h"

#define MAX_GROUP_TITLE 512

enum {
	BY_PROCESS,
	BY_CONTAINER,
	BY_UNIT,
	USUAL_GROUPING_COUNT
};

extern const struct grouping usual_groupings[USUAL_GROUPING_COUNT];

/* The one of those that has the same keys, or NULL. */
const struct grouping *usual_grouping_like(const struct grouping *grouping);

/* The value of a label as it is stored, with a number in decimal. Empty if there is none.
 * The keys of service_key() give the name of the service, unless a label has them. */
const char *label_value(const struct profile *profile, uint32_t set, const char *key,
			char room[MAX_GROUP_TITLE]);

/* The name of the container or the pod, if `key` is that of its id. Otherwise empty. */
const char *label_name_for_id(const struct profile *profile, uint32_t set, const char *key);

/* Like label_value(), but a container, a pod or a process goes by what people call it. */
const char *label_title(const struct profile *profile, uint32_t set, const char *key,
			char room[MAX_GROUP_TITLE]);

/* Whether that title of another label in the set tells all that this label does. */
bool label_is_a_title(const struct profile *profile, uint32_t set, const char *key);

/* The titles of all the keys, as in "web, nginx" or "no container, sshd". */
const char *group_title(const struct profile *profile, uint32_t set,
			const struct grouping *grouping, char room[MAX_GROUP_TITLE]);

/* A copy in which each stack begins with a frame for each key, in place of any that it had. */
MUST_USE struct error *profile_group(const struct profile *profile, const struct grouping *grouping,
				     struct profile **out);

/* Whether it is of several programs, and its stacks do not say whose they are. */
bool profile_needs_grouping(const struct profile *profile);

/* How many of a stack's outermost locations are group frames. Its innermost one never counts. */
size_t profile_group_depth(const struct profile *profile, uint32_t stack);

/* Like profile_intern_stack(): `stack` with more locations, innermost first, at its outer end. */
uint32_t profile_intern_called_by(struct profile *profile, uint32_t stack, const uint32_t *callers,
				  size_t count);
