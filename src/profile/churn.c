#include "profile/churn.h"

#include <stdio.h>

#include "profile/labels.h"
#include "profile/merge.h"
#include "profile/subset.h"

/* A label may have this many values, besides twice those of its fullest part. */
#define SPARE_VALUES 100

static const char *const keys[CHURNING_LABEL_COUNT] = { LABEL_PID, LABEL_TID, LABEL_THREAD,
							LABEL_TASK };

static bool is_dropped(const void *context, const char *key, const char *text)
{
	const struct churn *churn = context;

	(void)text;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (churn->labels[i].is_dropped && equals(key, keys[i]))
			return true;
	}
	return false;
}

static bool is_asked_about(const struct query *query, const char *key)
{
	if (!query)
		return false;
	vector_for_each(condition, &query->conditions) {
		if (equals(condition->key, key))
			return true;
	}
	return grouping_has_key(&query->grouping, key);
}

static size_t dropped_count(const struct churn *churn)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		count += churn->labels[i].is_dropped;
	return count;
}

static struct error *count_values(struct churning_label *label, const char *key,
				  const struct profile *part, size_t part_number)
{
	size_t count = 0;

	for (uint32_t set = 1; set <= pool_count(&part->label_sets); set++) {
		const struct profile_label *found = label_find(part, set, key);

		if (!found)
			continue;

		const char *text = profile_string(part, found->text);
		size_t *last =
			*text ? table_ensure(&label->values, text, strlen(text), sizeof(*last))
			      : table_ensure(&label->values, &found->number, sizeof(found->number),
					     sizeof(*last));
		if (!last)
			return error_oom();
		count += *last != part_number;
		*last = part_number;
	}
	label->most_in_a_part = MAX(label->most_in_a_part, count);
	label->is_dropped = table_count(&label->values) > 2 * label->most_in_a_part + SPARE_VALUES;
	return NULL;
}

static struct error *add_without_dropped(const struct churn *churn, struct profile **sum,
					 const struct profile *part)
{
	const struct subset_rules rules = { .drops_label = is_dropped, .context = churn };
	struct profile *plain = NULL;
	sample_list samples = { 0 };
	struct error *error = subset_list_all(part, &samples)
				      ?: subset_make(part, samples.items, samples.count, &rules, &plain)
				      ?: profile_accumulate(sum, plain);

	vector_free(&samples);
	profile_free(plain);
	return error;
}

struct error *churn_accumulate(struct churn *churn, struct profile **sum,
			       const struct profile *part)
{
	size_t dropped_before = dropped_count(churn);

	churn->part_count++;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (!churn->labels[i].is_dropped && !is_asked_about(churn->query, keys[i]))
			TRY(count_values(&churn->labels[i], keys[i], part, churn->part_count));
	}
	if (*sum && dropped_count(churn) > dropped_before) {
		struct profile *whole = TAKE(*sum);
		struct error *error = add_without_dropped(churn, sum, whole);

		profile_free(whole);
		TRY(error);
	}
	return dropped_count(churn) ? add_without_dropped(churn, sum, part)
				    : profile_accumulate(sum, part);
}

struct error *churn_note(const struct churn *churn, struct profile *sum)
{
	char text[128] = "Labels left out, since their values came and went:";
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		size_t length = strlen(text);

		if (churn->labels[i].is_dropped)
			snprintf(text + length, sizeof(text) - length, "%s %s", count++ ? "," : "",
				 keys[i]);
	}
	return count ? profile_add_comment(sum, text) : NULL;
}

void churn_clear(struct churn *churn)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		table_clear(&churn->labels[i].values);
}
