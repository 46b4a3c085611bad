#include "shape/label_query.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "base/lines.h"

/* A request could otherwise ask for any number of slow searches. */
#define MAX_CONDITIONS 32
#define BLANKS " \t"

/* Prometheus's =~ and C's == are taken too, or they would pass for values that nothing has. */
static const struct comparer {
	const char *sign;
	const char *usual_sign;
} comparers[] = {
	{ "!=", "!=" }, { "!~", "!~" }, { "=~", "~" }, { "==", "=" }, { "=", "=" }, { "~", "~" },
};

static const struct comparer *find_comparer(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(comparers); i++) {
		if (starts_with(text, comparers[i].sign))
			return &comparers[i];
	}
	return NULL;
}

static struct error *compile(struct condition *condition)
{
	struct error *error = expression_new(condition->value, false, &condition->expression);

	if (!error || error->code != EILSEQ)
		return error;

	struct error *refusal = error_new(EINVAL, "write it as for grep -P",
					  "'%.80s' is not a regular expression: %s",
					  condition->value, error->cause);
	error_free(error);
	return refusal;
}

static struct error *add_condition(struct query *query, const char *key, const char *sign,
				   const char *value)
{
	AUTO_FREE char *text = NULL;

	if (asprintf(&text, "%s%s%s", key, sign, value) < 0) {
		text = NULL;
		return error_oom();
	}

	struct condition condition = { .text = pool_string(&query->texts, text),
				       .key = pool_string(&query->texts, key),
				       .value = pool_string(&query->texts, value),
				       .is_negated = *sign == '!' };
	if (!condition.text || !condition.key || !condition.value ||
	    !vector_reserve(&query->conditions, query->conditions.count + 1))
		return error_oom();
	if (strchr(sign, '~'))
		TRY(compile(&condition));
	query->conditions.items[query->conditions.count++] = condition;
	return NULL;
}

struct error *query_add_condition(struct query *query, const char *text)
{
	AUTO_FREE char *copy = strdup(text);

	if (!copy)
		return error_oom();

	char *sign = copy + strcspn(copy, "=!~<>");
	const struct comparer *comparer = find_comparer(sign);
	if (!comparer || sign == copy + strspn(copy, BLANKS))
		return error_new(EINVAL, "write KEY=VALUE, KEY!=VALUE, KEY~REGEX or KEY!~REGEX",
				 "'%.80s' is not a condition", text);
	if (query->conditions.count == MAX_CONDITIONS)
		return error_new(EINVAL, "join some, as in 'process!~^(bash|sshd)$'",
				 "there is room for %d conditions", MAX_CONDITIONS);
	*sign = '\0';
	return add_condition(query, lines_unquote(copy), comparer->usual_sign,
			     lines_unquote(sign + strlen(comparer->sign)));
}

bool grouping_has_key(const struct grouping *grouping, const char *key)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (equals(key, grouping->keys[i]))
			return true;
	}
	return false;
}

struct error *query_set_grouping(struct query *query, const char *text)
{
	AUTO_FREE char *copy = strdup(text);
	struct grouping grouping = { 0 };

	if (!copy)
		return error_oom();
	for (char *rest = copy, *key; (key = strsep(&rest, ","));) {
		key = lines_unquote(key);

		bool is_none = strcasecmp(key, "none") == 0;
		if (is_none && !rest && !grouping.count)
			break;
		if (is_none || !*key || strpbrk(key, "=~") || grouping_has_key(&grouping, key) ||
		    grouping.count == MAX_GROUP_KEYS)
			return error_new(EINVAL,
					 "give up to 8 different labels, as in container,process, "
					 "or else none",
					 "cannot group by '%.80s'", text);
		grouping.keys[grouping.count] = pool_string(&query->texts, key);
		if (!grouping.keys[grouping.count++])
			return error_oom();
	}
	query->grouping = grouping;
	query->has_grouping = true;
	return NULL;
}

void query_clear(struct query *query)
{
	vector_for_each(condition, &query->conditions)
		expression_free(condition->expression);
	vector_free(&query->conditions);
	pool_clear(&query->texts);
	*query = (struct query){ 0 };
}
