#include "profile/query_survey.h"

#include <math.h>
#include <stdio.h>

#include "profile/groups.h"
#include "profile/labels.h"

#define MAX_SURVEYED_VALUES 4096
#define VALUES_SHOWN 8
#define MAX_SHOWN_VALUE 64

struct surveyed_value {
	uint8_t condition;
	char title[MAX_SHOWN_VALUE]; /* a key ends with its NUL */
};

static bool note_values(struct query_survey *survey, const struct profile *profile,
			const struct profile_sample *sample)
{
	const struct query *query = survey->query;
	char room[MAX_GROUP_TITLE];

	for (size_t i = 0; i < query->conditions.count; i++) {
		const char *title =
			label_title(profile, sample->labels, query->conditions.items[i].key, room);
		struct surveyed_value key = { .condition = (uint8_t)i };

		if (!*title || (survey->met_conditions >> i & 1))
			continue;
		snprintf(key.title, sizeof(key.title), "%.*s", MAX_SHOWN_VALUE - 1, title);

		size_t size = sizeof(key.condition) + strlen(key.title) + 1;
		bool has_room = table_count(&survey->values) < MAX_SURVEYED_VALUES;
		double *weight = has_room
					 ? table_ensure(&survey->values, &key, size, sizeof(double))
					 : table_find(&survey->values, &key, size);
		if (weight)
			*weight += fabs((double)sample->values[profile_default_type(profile)]);
		else if (has_room)
			return false;
	}
	return true;
}

struct error *query_survey_add(struct query_survey *survey, const struct profile *profile)
{
	const struct query *query = survey->query;
	AUTO_FREE uint64_t *met = NULL;
	char room[MAX_GROUP_TITLE];

	if (!query->conditions.count && !query->grouping.count)
		return NULL;
	TRY(query_judge(profile, query, &met));
	table_for_each(struct profile_sample, sample, &profile->samples) {
		survey->has_samples = true;
		survey->has_match |= met[sample->labels] == query_all_conditions(query);
		survey->met_conditions |= met[sample->labels];
		for (size_t i = 0; i < query->grouping.count; i++) {
			if (*label_value(profile, sample->labels, query->grouping.keys[i], room))
				survey->found_keys |= 1U << i;
		}
		if (!survey->has_match && !note_values(survey, profile, sample))
			return error_oom();
	}
	return NULL;
}

static void report_unmet(const struct query_survey *survey, size_t number,
			 const struct logger *logger)
{
	const struct condition *condition = &survey->query->conditions.items[number];
	char values[(VALUES_SHOWN + 1) * (MAX_SHOWN_VALUE + 2)] = "";
	size_t count = 0;

	for (const double *weight = NULL;
	     count <= VALUES_SHOWN && (weight = next_greatest(&survey->values, weight));) {
		const struct surveyed_value *value = table_key(weight);

		if (value->condition != number)
			continue;
		sprintf(strchr(values, '\0'), "%s%s", count ? ", " : "",
			count < VALUES_SHOWN ? value->title : "...");
		count++;
	}
	if (count)
		log_warning(logger, "no sample has %s; the values of %s are %s", condition->text,
			    condition->key, values);
	else
		log_warning(logger, "no sample has %s, since none has the label %s",
			    condition->text, condition->key);
}

void query_survey_report(const struct query_survey *survey, const struct logger *logger)
{
	const struct query *query = survey->query;

	if (!survey->has_samples)
		return;
	for (size_t i = 0; i < query->conditions.count; i++) {
		if (!(survey->met_conditions >> i & 1))
			report_unmet(survey, i, logger);
	}
	if (!survey->has_match && survey->met_conditions == query_all_conditions(query))
		log_warning(logger,
			    "no sample meets all the conditions of --where at once; for one "
			    "of several values, write KEY~'^(A|B)$'");
	for (size_t i = 0; i < query->grouping.count; i++) {
		if (!(survey->found_keys >> i & 1))
			log_warning(logger, "no sample has the label %s to be grouped by",
				    query->grouping.keys[i]);
	}
}

void query_survey_clear(struct query_survey *survey)
{
	table_clear(&survey->values);
}

struct error *query_explain(const struct profile *profile, const struct query *query,
			    const struct logger *logger)
{
	struct query_survey survey = { .query = query };
	struct error *error = query_survey_add(&survey, profile);

	if (!error)
		query_survey_report(&survey, logger);
	query_survey_clear(&survey);
	return error;
}
