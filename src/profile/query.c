#include "profile/query.h"

#include <errno.h>
#include <stdio.h>

#include "profile/groups.h"
#include "profile/labels.h"
#include "profile/service.h"
#include "profile/subset.h"

/* What a label is known by. Any but the first is empty if it does not apply. */
enum {
	ALIAS_VALUE,
	ALIAS_TITLE,
	ALIAS_BARE, /* a name without its namespace, or a service without its suffix */
	ALIAS_COUNT
};

struct aliases {
	const char *texts[ALIAS_COUNT];
	char rooms[ALIAS_COUNT][MAX_GROUP_TITLE];
};

static void find_aliases(struct aliases *aliases, const struct profile *profile, uint32_t set,
			 const char *key)
{
	const char *value = label_value(profile, set, key, aliases->rooms[ALIAS_VALUE]);
	char *bare = aliases->rooms[ALIAS_BARE];

	snprintf(bare, MAX_GROUP_TITLE, "%s", label_name_for_id(profile, set, key));
	if (equals(key, LABEL_UNIT) && ends_with(value, SERVICE_SUFFIX))
		snprintf(bare, MAX_GROUP_TITLE, "%.*s",
			 (int)(strlen(value) - strlen(SERVICE_SUFFIX)), value);
	aliases->texts[ALIAS_VALUE] = value;
	aliases->texts[ALIAS_TITLE] = label_title(profile, set, key, aliases->rooms[ALIAS_TITLE]);
	aliases->texts[ALIAS_BARE] = bare;
}

static bool has_value(const struct aliases *aliases, const struct condition *condition)
{
	const char *wanted = condition->value;

	for (size_t i = 0; i < (*wanted ? ALIAS_COUNT : 1); i++) {
		if (equals(aliases->texts[i], wanted))
			return true;
	}
	return equals(condition->key, LABEL_CONTAINER) && strlen(wanted) >= SHORT_CONTAINER_ID &&
	       starts_with(aliases->texts[ALIAS_VALUE], wanted);
}

/* Thousands of label sets share a few texts, and a search may be slow. So `answers` keeps the
 * result for each. */
static struct error *search(const struct condition *condition, const char *text,
			    struct table *answers, bool *is_found)
{
	size_t length = strlen(text);
	bool *answer = table_find(answers, text, length + 1);
	struct error *error = NULL;

	if (!answer) {
		answer = table_ensure(answers, text, length + 1, sizeof(*answer));
		if (!answer)
			return error_oom();
		error = expression_matches(condition->expression, text, length, answer);
	}
	*is_found = *answer;
	if (!error || error->code != EILSEQ)
		return error;
	error_free(error);
	return error_new(EINVAL, "do not nest repetitions", "'%.80s' takes too long to match",
			 condition->text);
}

/* One container in five has "db" somewhere in its id. So a whole id is searched only for an id. */
static size_t first_searched_alias(const struct condition *condition)
{
	if (!equals(condition->key, LABEL_CONTAINER) && !equals(condition->key, LABEL_POD))
		return ALIAS_VALUE;
	for (const char *rest = condition->value; *rest; rest++) {
		if (strspn(rest, HEX_DIGITS) >= SHORT_CONTAINER_ID)
			return ALIAS_VALUE;
	}
	return ALIAS_TITLE;
}

static struct error *judge(const struct profile *profile, const struct condition *condition,
			   uint64_t bit, uint64_t *met)
{
	size_t first = condition->expression ? first_searched_alias(condition) : ALIAS_COUNT;
	struct table answers = { 0 };
	struct error *error = NULL;
	struct aliases aliases;

	for (uint32_t set = 1; !error && set <= pool_count(&profile->label_sets); set++) {
		find_aliases(&aliases, profile, set, condition->key);

		bool is_found = !condition->expression && has_value(&aliases, condition);
		for (size_t i = first; !error && !is_found && i < ALIAS_COUNT; i++) {
			if (i == first || *aliases.texts[i])
				error = search(condition, aliases.texts[i], &answers, &is_found);
		}
		met[set] |= is_found != condition->is_negated ? bit : 0;
	}
	table_clear(&answers);
	return error;
}

struct error *query_judge(const struct profile *profile, const struct query *query, uint64_t **out)
{
	AUTO_FREE uint64_t *met = calloc(pool_count(&profile->label_sets) + 1, sizeof(*met));

	if (!met)
		return error_oom();
	for (size_t i = 0; i < query->conditions.count; i++)
		TRY(judge(profile, &query->conditions.items[i], UINT64_C(1) << i, met));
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

static struct error *check_key(const char *key, const char *const *own_keys)
{
	char cure[MAX_GROUP_TITLE] = "choose one of ";

	for (const char *const *own = own_keys; *own; own++) {
		if (equals(key, *own))
			return NULL;
	}
	if (label_is_recorded(key) || service_source_by_key(key) < SERVICE_SOURCE_COUNT)
		return NULL;
	for (size_t i = 0; label_recorded_key(i); i++)
		snprintf(strchr(cure, '\0'), sizeof(cure) - strlen(cure), "%s%s", i ? ", " : "",
			 label_recorded_key(i));
	for (enum service_source source = 0; source < SERVICE_SOURCE_COUNT; source++)
		snprintf(strchr(cure, '\0'), sizeof(cure) - strlen(cure), ", %s",
			 service_key(source));
	for (; *own_keys; own_keys++) {
		if (!label_is_recorded(*own_keys))
			snprintf(strchr(cure, '\0'), sizeof(cure) - strlen(cure), ", %s",
				 *own_keys);
	}
	return error_new(EINVAL, cure, "samples have no label '%.80s'", key);
}

struct error *query_check_recorded(const struct query *query, const char *const *own_keys)
{
	vector_for_each(condition, &query->conditions)
		TRY(check_key(condition->key, own_keys));
	for (size_t i = 0; i < query->grouping.count; i++)
		TRY(check_key(query->grouping.keys[i], own_keys));
	return NULL;
}
