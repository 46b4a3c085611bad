#include "collect/variable_labels.h"

#include <errno.h>
#include <stdio.h>

#include "collect/request_names.h"
#include "profile/labels.h"
#include "profile/service.h"
#include "python/labels/expression.h"
#include "python/objects/string_decode.h"

static const char other[] = "[other]";

struct error *variable_labels_add_rule(struct label_rules **rules, const char *expression)
{
	struct label_expression parsed;
	char key[PY_MAX_NAME_BYTES + 1];

	TRY(label_expression_parse(expression, &parsed));
	snprintf(key, sizeof(key), "%.*s", (int)parsed.key.length, parsed.key.start);
	if (!label_is_of_variable(key) || service_source_by_key(key) < SERVICE_SOURCE_COUNT ||
	    equals(key, LABEL_EVENT) || equals(key, "service_name") || equals(key, "none") ||
	    starts_with(key, "__"))
		return error_new(EINVAL, "choose another name",
				 "the name '%s', at column 1, is taken", key);
	return label_rules_add(rules, expression);
}

/* Equal texts give the same pointer, which lasts until the clearing. NULL without memory. */
static const char *admit(struct table *known, const char *text, size_t room)
{
	const void *entry = table_find(known, text, strlen(text));

	if (!entry && table_count(known) == room)
		return other;
	entry = entry ?: table_add(known, text, strlen(text), 0);
	return entry ? table_key(entry) : NULL;
}

/* The caller frees it. NULL without memory. */
static char *spell_value(const struct py_value *value, enum request_form form)
{
	struct py_text text = value->text;
	char *number;

	if (value->is_number)
		return asprintf(&number, "%s%llu", value->is_negative ? "-" : "",
				value->magnitude) < 0
			       ? NULL
			       : number;
	if (form == REQUEST_WSGI && value->part != REQUEST_TEMPLATE && text.width == 1)
		text.width = 0;
	return python_string_decode(&text, value->contents);
}

static const char *name_request(struct variable_labels *labels, uint64_t space,
				const char *const parts[PY_MAX_PARTS])
{
	struct table *templates = &labels->values[REQUEST_LABEL];
	char name[MAX_REQUEST_NAME_BYTES];

	request_name_spell(parts, &labels->parameters, space, name);
	/* A route without parameters has the same name before it has been routed. */
	if (parts[REQUEST_TEMPLATE] || table_find(templates, name, strlen(name)))
		return admit(templates, name, MAX_LABEL_VALUES);
	return admit(&labels->paths, name, MAX_REQUEST_PATHS);
}

/* `values` are all the parts of one rule. NULL if they make no label. */
static const char *name_label(struct variable_labels *labels, uint64_t space,
			      const struct py_value *values, size_t count)
{
	enum request_form form = label_rules_at(labels->rules, values->rule)->form;
	uint64_t label = label_rules_plan(labels->rules)->rules[values->rule].label;
	char *parts[PY_MAX_PARTS] = { NULL };
	const char *name = NULL;
	bool is_whole = true;

	for (size_t i = 0; i < count; i++) {
		parts[values[i].part] = spell_value(&values[i], form);
		is_whole &= parts[values[i].part] != NULL;
	}
	if (is_whole && parts[0] && form != REQUEST_NAME)
		name = name_request(labels, space, (const char *const *)parts);
	else if (is_whole && parts[0] && *parts[0])
		name = admit(&labels->values[label], parts[0], MAX_LABEL_VALUES);
	for (size_t part = 0; part < PY_MAX_PARTS; part++)
		free(parts[part]);
	return name;
}

void variable_labels_add(struct variable_labels *labels, uint64_t space,
			 const struct py_value *values, size_t count, struct label_sets *sets,
			 label_set_id *set)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		const struct label_rule *rule = label_rules_at(labels->rules, values[first].rule);

		while (end < count && values[end].rule == values[first].rule)
			end++;

		const char *name = name_label(labels, space, values + first, end - first);
		if (name && label_sets_add(sets, set, rule->key, name))
			labels->matched |= 1ULL << values[first].rule;
	}
}

static bool has_name(const struct code_copy *code, enum py_code_part part, const char *name)
{
	return code->head->code.parts[part].size == strlen(name) &&
	       memcmp(code->parts[part], name, strlen(name)) == 0;
}

void variable_labels_note_code(struct variable_labels *labels, const struct code_copy *code)
{
	const struct label_rule *rule;

	for (size_t number = 0; (rule = label_rules_at(labels->rules, number)); number++) {
		if (rule->expression && (has_name(code, PY_PART_NAME, rule->function) ||
					 has_name(code, PY_PART_QUALNAME, rule->function)))
			labels->met |= 1ULL << number;
	}
}

static void warn_of_expression(const struct label_rule *rule, bool was_met,
			       const struct logger *logger)
{
	if (was_met)
		log_warning(logger,
			    "--label-from '%s' matched no sample: some were in %s, but the path "
			    "led to no str, bytes or int there; properties and global variables "
			    "are not read",
			    rule->expression, rule->function);
	else
		log_warning(logger,
			    "--label-from '%s' matched no sample: none was in a function %s%s",
			    rule->expression, rule->function,
			    strchr(rule->function, '.')
				    ? "; leave out its module, and before Python 3.11 its class too"
				    : "");
}

void variable_labels_warn(struct variable_labels *labels, const struct logger *logger)
{
	const struct label_rule *rule;
	uint64_t settled = labels->matched | labels->warned;
	uint64_t frameworks = 0;

	for (size_t number = 0; (rule = label_rules_at(labels->rules, number)); number++) {
		uint64_t bit = 1ULL << number;

		if (rule->expression && !(settled & bit))
			warn_of_expression(rule, labels->met & bit, logger);
		else if (rule->key && !rule->expression)
			frameworks |= bit;
	}
	if (frameworks && !(settled & frameworks))
		log_warning(logger,
			    "--requests matched no sample: none was in a WSGI or ASGI request, a "
			    "Celery task or a pytest test; for other work, use --label-from");
	labels->warned = UINT64_MAX;
}

void variable_labels_clear(struct variable_labels *labels)
{
	for (size_t label = 0; label < PY_MAX_LABELS; label++)
		table_clear(&labels->values[label]);
	table_clear(&labels->paths);
	table_clear(&labels->parameters);
}
