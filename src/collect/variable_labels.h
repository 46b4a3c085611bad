#pragma once

/* Makes labels of the values that --requests and --label-from read, and keeps their number bounded.
 * A value that there is no room for becomes [other].
 *
 * A request has its template only once it has been routed. Until then it goes by its path: the
 * template of another request with a similar path could be that of another route. */

#include "base/log.h"
#include "base/table.h"
#include "capture/sample.h"
#include "collect/label_sets.h"
#include "python/labels/rules.h"

#define MAX_LABEL_VALUES 2000
/* Clients choose the paths, so these have a room of their own and cannot take that of templates. */
#define MAX_REQUEST_PATHS 200

/* A zeroed one adds no labels. */
struct variable_labels {
	const struct label_rules *rules;

	struct table values[PY_MAX_LABELS];
	struct table paths;
	struct table parameters; /* for request_name_spell() */

	/* A bit for each rule. */
	uint64_t matched;
	uint64_t met; /* a sample was in its function */
	uint64_t warned;
};

/* As label_rules_add(), but it refuses a name that stacktap uses for something else. */
MUST_USE struct error *variable_labels_add_rule(struct label_rules **rules, const char *expression);

/* A label that there is no memory for is left out. */
void variable_labels_add(struct variable_labels *labels, uint64_t space,
			 const struct py_value *values, size_t count, struct label_sets *sets,
			 label_set_id *set);

void variable_labels_note_code(struct variable_labels *labels, const struct code_copy *code);

/* Warns once of each rule of the user's that has not matched, and if no request has been found. */
void variable_labels_warn(struct variable_labels *labels, const struct logger *logger);

void variable_labels_clear(struct variable_labels *labels);
