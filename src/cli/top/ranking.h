#pragma once

/* The ranking turns a profile into the rows of top's table, as a query asks. */

#include "base/pool.h"
#include "format/format.h"
#include "profile/cost.h"
#include "profile/profile.h"

#define TOP_MAX_STEPS 64
#define TOP_MAX_TYPED 256

enum top_view {
	TOP_OWN_LINES,
	TOP_FUNCTIONS,
	TOP_LINES,
	TOP_THREADS,
	TOP_PROCESSES,
	TOP_STATES,
	TOP_GROUPS,
	TOP_VIEW_COUNT,
};

enum top_order {
	TOP_BY_SELF,
	TOP_BY_TOTAL,
	TOP_BY_NAME,
	TOP_ORDER_COUNT,
};

/* A row that was opened. A thread, process, state or group narrows the samples down. Each function
 * or line is the caller of the one before it. */
struct top_step {
	enum top_view view;
	char *key;
	char *name;
};

struct top_query {
	enum top_view view;
	enum top_order order;
	bool managed_only;    /* other frames count as the managed function that called them */
	bool keeps_waits;     /* a wait keeps the frames that follow its call */
	bool prefers_threads; /* to suspended tasks; the rows are never of both */
	size_t type_shift;    /* how many sample types after the default one */
	const struct grouping *grouping; /* of the view of groups */
	char filter[TOP_MAX_TYPED];
	struct top_step steps[TOP_MAX_STEPS];
	size_t step_count;
	struct format_options writing; /* what is own code, and where its text comes from */
};

/* A row of the table. Its strings are a target's raw text. */
struct top_row {
	const char *key; /* the same in every ranking */
	const char *name;
	const char *where;    /* for an own line, what its time went into */
	const char *source;   /* of an own line; else NULL */
	size_t process_count; /* of a group */
	enum frame_kind kind;
	bool is_listed; /* it passes the filter */
	struct cost cost;
};

/* The answer to a query. It does not depend on the profile. A zeroed one is empty. */
struct top_ranking {
	VECTOR(struct top_row) rows;
	int64_t total; /* of all threads, or of all tasks */
	bool has_tasks;
	bool is_of_tasks;
	bool has_waits;
	kind_set kinds; /* of the profile's frames */
	struct pool keys;
	struct pool texts;
};

static inline bool top_view_is_of_code(enum top_view view)
{
	return view <= TOP_LINES;
}

/* Whether the rows of a view of code are callers. */
bool top_query_follows_callers(const struct top_query *query);

/* The position of the sample type that is asked for. */
size_t top_query_type(const struct top_query *query, const struct profile *profile);

/* Whether a profile is of programs in a runtime, and has a line of their own. */
MUST_USE struct error *top_has_own_lines(const struct profile *profile,
					 const struct top_query *query, bool *answer);

/* Replaces what `ranking` holds. */
MUST_USE struct error *top_rank(struct top_ranking *ranking, const struct profile *profile,
				const struct top_query *query);

void top_ranking_clear(struct top_ranking *ranking);

/* A new profile of the samples that count towards the rows of the query. */
MUST_USE struct error *top_extract(const struct profile *profile, const struct top_query *query,
				   struct profile **out);
