#pragma once

/* Answering a query: keeping the samples whose labels meet its conditions, and grouping them. */

#include "profile/model.h"
#include "shape/label_query.h"

/* Replaces `*profile` by the samples that meet all the conditions, and says so in a comment. Doing
 * it again changes nothing. After an error it is still valid. */
MUST_USE struct error *profile_filter(struct profile **profile, const struct query *query);

/* The same, and then the grouping if one was chosen. profile_reshape() begins with this. */
MUST_USE struct error *profile_query(struct profile **profile, const struct query *query);

/* Refuses a key that no recording gives its samples, before time is spent on one. `own_keys` are
 * those of --label-from, and end with NULL. */
MUST_USE struct error *query_check_recorded(const struct query *query, const char *const *own_keys);

/* For each label set, by its id, a bit for each condition that it meets. Free the result. */
MUST_USE struct error *query_judge(const struct profile *profile, const struct query *query,
				   uint64_t **out);

static inline uint64_t query_all_conditions(const struct query *query)
{
	return (UINT64_C(1) << query->conditions.count) - 1;
}
