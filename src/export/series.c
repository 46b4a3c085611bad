#include "export/series.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"

/* Pyroscope allows a series 30 labels, of which stacktap and the server itself use up to 14. */
#define MAX_USER_LABELS 16
#define MAX_LABEL_NAME 1024
#define MAX_LABEL_VALUE 2048

struct sorter {
	const struct profile *profile;
	const struct service_naming *naming;
	series_list *list;
	struct pool services;
	struct pool keys; /* numbered as the list is */
};

/* NULL without memory. */
static struct series *series_of(struct sorter *sorter, const struct profile_sample *sample)
{
	const struct profile *profile = sorter->profile;
	struct service found = service_of(profile, sample->labels, sorter->naming);
	AUTO_FREE char *service = found.name;
	struct series series = { .is_named_by_process = found.is_named_by_process };
	uint32_t key[WORKLOAD_LABEL_COUNT + 1];

	for (enum workload_label i = 0; i < WORKLOAD_LABEL_COUNT; i++) {
		const struct profile_label *label =
			label_find(profile, sample->labels, workload_label_key(i));

		key[i] = label ? label->text : 0;
		series.workload[i] = profile_string(profile, key[i]);
	}

	if (!service || !vector_reserve(sorter->list, sorter->list->count + 1))
		return NULL;
	key[WORKLOAD_LABEL_COUNT] = pool_intern(&sorter->services, service, strlen(service));

	uint32_t number = pool_intern(&sorter->keys, key, sizeof(key));
	if (key[WORKLOAD_LABEL_COUNT] == POOL_FAILED || number == POOL_FAILED)
		return NULL;
	if (number == sorter->list->count) {
		series.service = TAKE(service);
		sorter->list->items[sorter->list->count++] = series;
	}
	return &sorter->list->items[number];
}

static bool sort_samples(struct sorter *sorter)
{
	size_t type = profile_default_type(sorter->profile);

	table_for_each(struct profile_sample, sample, &sorter->profile->samples) {
		struct series *series = series_of(sorter, sample);

		if (!series || !vector_push(&series->samples, (struct sample_ref){ sample }))
			return false;
		series->weight += sample->values[type];
	}
	return true;
}

static int heaviest_first(const void *left_series, const void *right_series)
{
	const struct series *left = left_series;
	const struct series *right = right_series;

	return (left->weight < right->weight) - (left->weight > right->weight);
}

static void free_series(struct series *series)
{
	free(series->service);
	vector_free(&series->samples);
}

static bool join_lightest(series_list *list, const char *service)
{
	struct series *rest = &list->items[MAX_SERIES - 1];

	while (list->count > MAX_SERIES) {
		struct series *last = &list->items[list->count - 1];

		if (!vector_append(&rest->samples, last->samples.items, last->samples.count))
			return false;
		free_series(last);
		list->count--;
	}
	for (enum workload_label i = 0; i < WORKLOAD_LABEL_COUNT; i++)
		rest->workload[i] = "";
	rest->is_joined = true;
	free(rest->service);
	rest->service = strdup(service ?: "other");
	return rest->service != NULL;
}

struct error *series_sort(const struct profile *profile, const struct service_naming *naming,
			  series_list *list)
{
	struct sorter sorter = { .profile = profile, .naming = naming, .list = list };
	bool is_sorted = sort_samples(&sorter);

	pool_clear(&sorter.services);
	pool_clear(&sorter.keys);
	if (!is_sorted)
		return error_oom();
	vector_sort(list, heaviest_first);
	return list->count <= MAX_SERIES || join_lightest(list, naming->name) ? NULL : error_oom();
}

void series_clear(series_list *list)
{
	vector_for_each(series, list)
		free_series(series);
	vector_free(list);
}

bool series_keeps_label(const struct series *series, const char *key, const char *text)
{
	if (equals(key, LABEL_STATE))
		return true;
	if (series->is_joined)
		return false;
	/* What the service's name leaves out, as of kworker/3:1, tells threads apart. */
	if (equals(key, LABEL_PROCESS))
		return !series->is_named_by_process || equals(text, series->service);
	return equals(key, LABEL_EXECUTABLE) || label_is_of_variable(key);
}

bool user_labels_have(const user_label_list *labels, const char *name)
{
	vector_for_each(label, labels) {
		if (equals(name, label->name))
			return true;
	}
	return false;
}

struct error *user_labels_check_value(const char *value)
{
	AUTO_FREE char *valid = text_to_utf8(value);

	if (!valid)
		return error_oom();
	if (!*value || strlen(value) > MAX_LABEL_VALUE || !equals(valid, value))
		return error_new(EINVAL, "give from 1 to 2048 bytes of UTF-8",
				 "the value is not valid");
	return NULL;
}

static struct error *check_name(const user_label_list *labels, const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]) || name[length] == '_')
		length++;
	if (!length || name[length] || length > MAX_LABEL_NAME || isdigit((unsigned char)*name) ||
	    starts_with(name, "__"))
		return error_new(EINVAL, "use letters, digits and _, and start with no digit or __",
				 "'%s' is not a valid name", name);
	if (equals(name, "service_name"))
		return error_new(EINVAL, "use --service", "stacktap sets %s itself", name);
	if (label_is_reserved(name))
		return error_new(EINVAL, "choose another name", "stacktap sets %s itself", name);
	if (user_labels_have(labels, name))
		return error_new(EINVAL, "give it once", "%s is given twice", name);
	return NULL;
}

struct error *user_labels_add(user_label_list *labels, const char *text)
{
	const char *sign = strchr(text, '=');

	if (!sign)
		return error_new(EINVAL, "write it as NAME=VALUE", "'%s' has no value", text);
	if (labels->count == MAX_USER_LABELS)
		return error_new(EINVAL, "leave some out", "there is room for %d labels",
				 MAX_USER_LABELS);

	AUTO_FREE char *name = strndup(text, (size_t)(sign - text));
	if (!name || !vector_reserve(labels, labels->count + 1))
		return error_oom();
	TRY(check_name(labels, name));
	TRY(user_labels_check_value(sign + 1));
	labels->items[labels->count++] = (struct user_label){ TAKE(name), sign + 1 };
	return NULL;
}

void user_labels_clear(user_label_list *labels)
{
	vector_for_each(label, labels)
		free(label->name);
	vector_free(labels);
}
