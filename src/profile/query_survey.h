#pragma once

/* A survey notes what profiles hold before they are filtered, to explain an answer that is empty.
 */

#include "base/log.h"
#include "profile/query.h"

/* Set `query`, and zero the rest. */
struct query_survey {
	const struct query *query;
	bool has_samples;
	bool has_match;
	uint64_t met_conditions; /* a bit for each that some sample meets */
	uint64_t found_keys;     /* a bit for each key of the grouping that some sample has */
	struct table values;     /* doubles, by a condition's number and a value of its label */
};

MUST_USE struct error *query_survey_add(struct query_survey *survey, const struct profile *profile);

/* Warns if no sample matched, with the values that there are, and of a grouping by an absent label.
 */
void query_survey_report(const struct query_survey *survey, const struct logger *logger);

void query_survey_clear(struct query_survey *survey);

/* All of that, for one profile. */
MUST_USE struct error *query_explain(const struct profile *profile, const struct query *query,
				     const struct logger *logger);
