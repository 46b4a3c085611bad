#pragma once

/* Sorting a profile's samples into the series under which a store files them, and the labels that
 * the user adds to every series. */

#include "profile/labels.h"
#include "profile/service.h"
#include "profile/subset.h"

/* Past this many in one interval the lightest are joined, since stores limit their series. */
#define MAX_SERIES 256

struct series {
	char *service;
	const char *workload[WORKLOAD_LABEL_COUNT]; /* texts of the profile; empty if absent */
	bool is_named_by_process;
	bool is_joined; /* it holds all that is past MAX_SERIES */
	int64_t weight;
	sample_list samples;
};

typedef VECTOR(struct series) series_list;

/* Call series_clear() whatever this gives. */
MUST_USE struct error *series_sort(const struct profile *profile,
				   const struct service_naming *naming, series_list *list);

void series_clear(series_list *list);

/* Whether a store is to tell the series' samples apart by this label. Each value makes a series of
 * its own there, so none is of a single process or thread. */
bool series_keeps_label(const struct series *series, const char *key, const char *text);

struct user_label {
	char *name;
	const char *value;
};

typedef VECTOR(struct user_label) user_label_list;

/* Adds NAME=VALUE if every store would take it. `text` must outlive the list. */
MUST_USE struct error *user_labels_add(user_label_list *labels, const char *text);

bool user_labels_have(const user_label_list *labels, const char *name);

/* Whether every store would take this as a label's value. */
MUST_USE struct error *user_labels_check_value(const char *value);

void user_labels_clear(user_label_list *labels);
