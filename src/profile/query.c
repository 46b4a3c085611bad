#include "profile/query.h"

#include <errno.h>
#include <stdio.h>

#include "profile/groups.h"
#include "profile/labels.h"
#include "profile/service.h"
#include "profile/subset.h"

#define SHORTEST_ID_PREFIX 12

/* People know a container by its name or the start of its id, and a service without its suffix. */
static bool has_value(const struct profile *profile, uint32_t set, const char *key,
		      const char *wanted)
{
	char rooms[2][MAX_GROUP_TITLE];
	const char *value = label_value(profile, set, key, rooms[0]);
	size_t length = strlen(wanted);

	if (equals(value, wanted) || !length)
		return equals(value, wanted);
	if (equals(label_title(profile, set, key, rooms[1]), wanted))
		return true;
	if (equals(key, LABEL_CONTAINER))
		return equals(label_text(profile, set, LABEL_CONTAINER_NAME), wanted) ||
		       (length >= SHORTEST_ID_PREFIX && starts_with(value, wanted));
	if (equals(key, LABEL_POD))
		return equals(label_text(profile, set, LABEL_POD_NAME), wanted);
	return equals(key, LABEL_UNIT) && starts_with(value, wanted) &&
	       equals(value + length, ".service");
}

static struct error *search(const struct condition *condition, const char *value, bool *is_found)
{
	struct error *error =
		expression_matches(condition->expression, value, strlen(value), is_found);

	if (!error || error->code != EILSEQ)
		return error;
	error_free(error);
	return error_new(EINVAL, "do not nest repetitions", "'%.80s' takes too long to match",
			 condition->text);
}

/* Thousands of label sets share a few values, and a search may be slow. So `answers` keeps the
 * result of each, by its condition and its value. */
static struct error *meets(const struct profile *profile, uint32_t set,
			   const struct condition *condition, struct table *answers, bool *is_met)
{
	if (!condition->expression) {
		*is_met = has_value(profile, set, condition->key, condition->value) !=
			  condition->is_negated;
		return NULL;
	}

	const struct profile_label *label = label_find(profile, set, condition->key);
	/* A service's name depends on the whole set. */
	bool is_of_set = !label && service_source_by_key(condition->key) < SERVICE_SOURCE_COUNT;
	const int64_t key[] = { (intptr_t)condition, label ? label->text : INT64_C(-1),
				label ? label->number : 0, is_of_set ? set : 0 };
	bool *answer = table_find(answers, key, sizeof(key));
	char room[MAX_GROUP_TITLE];

	if (!answer) {
		answer = table_ensure(answers, key, sizeof(key), sizeof(*answer));
		if (!answer)
			return error_oom();
		TRY(search(condition, label_value(profile, set, condition->key, room), answer));
	}
	*is_met = *answer != condition->is_negated;
	return NULL;
}

struct error *query_judge(const struct profile *profile, const struct query *query, uint64_t **out)
{
	AUTO_FREE uint64_t *met = calloc(pool_count(&profile->label_sets) + 1, sizeof(*met));
	struct error *error = met ? NULL : error_oom();
	struct table answers = { 0 };

	for (uint32_t set = 1; !error && set <= pool_count(&profile->label_sets); set++) {
		for (size_t i = 0; !error && i < query->conditions.count; i++) {
			bool is_met = false;

			error = meets(profile, set, &query->conditions.items[i], &answers, &is_met);
			met[set] |= (uint64_t)is_met << i;
		}
	}
	table_clear(&answers);
	TRY(error);
	*out = TAKE(met);
	return NULL;
}

static struct error *note_conditions(struct profile *profile, const struct query *query)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return error_oom();
	vector_for_each(condition, &query->conditions)
		fprintf(stream, "%s%s",
			condition == query->conditions.items ? "Only samples where " : " and ",
			condition->text);
	if (fclose(stream) != 0 || !text)
		return error_oom();

	uint32_t number = profile_intern_string(profile, text);
	vector_for_each(comment, &profile->comments) {
		if (*comment == number)
			return NULL;
	}
	return profile_add_comment(profile, text);
}

struct error *profile_filter(struct profile **profile, const struct query *query)
{
	struct profile *whole = *profile;
	AUTO_FREE uint64_t *met = NULL;
	sample_list samples = { 0 };
	struct error *error = NULL;

	if (!query->conditions.count)
		return NULL;
	TRY(query_judge(whole, query, &met));
	table_for_each(struct profile_sample, sample, &whole->samples) {
		if (met[sample->labels] == query_all_conditions(query) &&
		    !vector_push(&samples, (struct sample_ref){ sample }))
			error = error_oom();
	}
	if (!error && samples.count < table_count(&whole->samples))
		error = subset_make(whole, samples.items, samples.count,
				    &(struct subset_rules){ 0 }, profile);
	vector_free(&samples);
	if (*profile != whole)
		profile_free(whole);
	return error ?: note_conditions(*profile, query);
}

struct error *profile_query(struct profile **profile, const struct query *query)
{
	TRY(profile_filter(profile, query));
	if (!query_grouping(query))
		return NULL;

	struct profile *before = *profile;
	TRY(profile_group(before, query_grouping(query), profile));
	profile_free(before);
	return NULL;
}

static struct error *check_key(const char *key)
{
	char cure[MAX_GROUP_TITLE] = "choose one of ";

	if (label_is_recorded(key) || service_source_by_key(key) < SERVICE_SOURCE_COUNT)
		return NULL;
	for (size_t i = 0; label_recorded_key(i); i++)
		snprintf(strchr(cure, '\0'), sizeof(cure) - strlen(cure), "%s%s", i ? ", " : "",
			 label_recorded_key(i));
	for (enum service_source source = 0; source < SERVICE_SOURCE_COUNT; source++)
		snprintf(strchr(cure, '\0'), sizeof(cure) - strlen(cure), ", %s",
			 service_key(source));
	return error_new(EINVAL, cure, "samples have no label '%.80s'", key);
}

struct error *query_check_recorded(const struct query *query)
{
	vector_for_each(condition, &query->conditions)
		TRY(check_key(condition->key));
	for (size_t i = 0; i < query->grouping.count; i++)
		TRY(check_key(query->grouping.keys[i]));
	return NULL;
}
