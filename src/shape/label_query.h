#pragma once

/* A query is what --where and --group-by ask of the labels of samples. profile/query.h answers it.
 */

#include "base/expression.h"
#include "base/pool.h"
#include "base/vector.h"

#define MAX_GROUP_KEYS 8

struct condition {
	const char *text; /* all of it, without the blanks and quotes that it was typed with */
	const char *key;
	const char *value;
	struct expression *expression; /* NULL unless the value is one */
	bool is_negated;
};

struct grouping {
	const char *keys[MAX_GROUP_KEYS]; /* outermost first */
	size_t count;
};

bool grouping_has_key(const struct grouping *grouping, const char *key);

/* A zeroed one asks nothing. */
struct query {
	VECTOR(struct condition) conditions;
	struct grouping grouping;
	bool has_grouping;
	struct pool texts;
};

/* Takes KEY=VALUE, KEY!=VALUE, KEY~REGEX or KEY!~REGEX. */
MUST_USE struct error *query_add_condition(struct query *query, const char *text);

/* Takes KEY[,KEY]... or "none". */
MUST_USE struct error *query_set_grouping(struct query *query, const char *text);

/* NULL unless one was chosen. "none" has no keys. */
static inline const struct grouping *query_grouping(const struct query *query)
{
	return query->has_grouping ? &query->grouping : NULL;
}

void query_clear(struct query *query);
