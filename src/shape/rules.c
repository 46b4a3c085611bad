/* The shaping options by name, and the file that holds them. */

#include "shape/rules.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "base/lines.h"

#define LIMIT_VARIABLE "STACKTAP_LIMIT"
#define MAX_CURE 320

enum rule_kind {
	RULE_SWITCH,
	RULE_NUMBER,
	RULE_CHOICE,
	RULE_PATTERN,
	RULE_OWN,
	RULE_SIMPLIFY,
	RULE_SOURCE_MAP,
	RULE_WHERE,
	RULE_GROUP_BY,
	RULE_FILE,
};

static const char *const style_choices[] = { [STACK_STYLE_DEFAULT] = "default",
					     [STACK_STYLE_PYTHON] = "python",
					     [STACK_STYLE_NUMBERED] = "numbered",
					     NULL };
/* In pairs of off and on. */
static const char *const switch_choices[] = { "no", "yes", "false", "true", "off",
					      "on", "0",   "1",     NULL };

#define FIELD(name) offsetof(struct shaping, name)

static const struct rule {
	const char *name;
	size_t field;
	const char *const *choices;
	enum rule_kind kind;
	bool changes_no_stack;
} rules[] = {
	{ "where", .kind = RULE_WHERE },
	{ "group-by", FIELD(group_by), .kind = RULE_GROUP_BY },
	{ "source-map", .kind = RULE_SOURCE_MAP },
	{ "own", .kind = RULE_OWN, .changes_no_stack = true },
	{ "exclude-file", FIELD(excluded_files), .kind = RULE_PATTERN },
	{ "exclude-module", FIELD(excluded_modules), .kind = RULE_PATTERN },
	{ "exclude-symbol", FIELD(excluded_symbols), .kind = RULE_PATTERN },
	{ "drop-unknown", FIELD(drop_unknown), switch_choices, .kind = RULE_SWITCH },
	{ "stop-at", FIELD(boundaries), .kind = RULE_PATTERN },
	{ "stop-at-python", FIELD(stop_at_python), switch_choices, .kind = RULE_SWITCH },
	{ "skip", FIELD(skip), .kind = RULE_NUMBER },
	{ "limit", FIELD(limit), .kind = RULE_NUMBER },
	{ "simplify", .kind = RULE_SIMPLIFY },
	{ "no-simplify", FIELD(no_simplify), switch_choices, .kind = RULE_SWITCH },
	{ "reverse", FIELD(reverse), switch_choices, RULE_SWITCH, .changes_no_stack = true },
	{ "style", FIELD(style), style_choices, RULE_CHOICE, .changes_no_stack = true },
	{ "frames", FIELD(frames), frame_selection_names, .kind = RULE_CHOICE },
	{ "rules", .kind = RULE_FILE },
};

struct error *shaping_new(struct shaping **out)
{
	struct shaping *shaping = calloc(1, sizeof(*shaping));

	if (!shaping)
		return error_oom();
	shaping->frames.value = FRAMES_ALL;
	*out = shaping;
	return NULL;
}

void shaping_free(struct shaping *shaping)
{
	if (!shaping)
		return;
	source_map_clear(&shaping->source_map);
	simplifier_clear(&shaping->simplifier);
	pool_clear(&shaping->excluded_files);
	pool_clear(&shaping->excluded_modules);
	pool_clear(&shaping->excluded_symbols);
	pool_clear(&shaping->boundaries);
	own_code_clear(&shaping->own);
	query_clear(&shaping->query);
	free(shaping);
}

static void add_choice(char cure[MAX_CURE], const char *choice)
{
	size_t length = strlen(cure);

	snprintf(cure + length, MAX_CURE - length, "%s%s", length ? ", " : "choose one of ",
		 choice);
}

static const struct rule *find_rule(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (equals(name, rules[i].name))
			return &rules[i];
	}
	return NULL;
}

static struct error *no_such_rule(const char *name)
{
	char cure[MAX_CURE] = "";

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].kind != RULE_FILE)
			add_choice(cure, rules[i].name);
	}
	return error_new(EINVAL, cure, "there is no shaping rule '%.80s'", name);
}

static struct error *parse_choice(const struct rule *rule, const char *text, size_t *value)
{
	char cure[MAX_CURE] = "";

	for (size_t i = 0; rule->choices[i]; i++) {
		if (strcasecmp(text, rule->choices[i]) == 0) {
			*value = rule->kind == RULE_SWITCH ? i % 2 : i;
			return NULL;
		}
		add_choice(cure, rule->choices[i]);
	}
	return error_new(EINVAL, cure, "'%.80s' is not a value for %s", text, rule->name);
}

static struct error *parse_number(const char *text, size_t *value)
{
	if (text[strspn(text, "0123456789")])
		return error_new(EINVAL, "give a whole number, such as 20",
				 "'%.80s' is not a number of frames", text);
	/* One that is too large becomes the largest, which has the same effect. */
	*value = strtoul(text, NULL, 10);
	return NULL;
}

static struct error *store(struct shaping *shaping, const struct rule *rule, const char *text,
			   enum origin origin)
{
	void *field = (char *)shaping + rule->field;
	size_t value = 0;

	if (rule->kind == RULE_SIMPLIFY)
		return simplifier_add(&shaping->simplifier, text);
	if (rule->kind == RULE_SOURCE_MAP)
		return source_map_load(&shaping->source_map, text);
	if (rule->kind == RULE_OWN)
		return own_code_add(&shaping->own, text) ? NULL : error_oom();
	if (rule->kind == RULE_PATTERN)
		return pool_string(field, text) ? NULL : error_oom();
	if (rule->kind == RULE_WHERE)
		return query_add_condition(&shaping->query, text);

	struct setting *setting = field;
	if (rule->kind == RULE_GROUP_BY) {
		if (origin < setting->origin)
			return NULL;
		setting->origin = origin;
		return query_set_grouping(&shaping->query, text);
	}
	TRY(rule->choices ? parse_choice(rule, text, &value) : parse_number(text, &value));
	if (origin >= setting->origin)
		*setting = (struct setting){ value, origin };
	return NULL;
}

static struct error *needs_value(const struct rule *rule)
{
	return error_new(EINVAL, NULL, "%s needs a value", rule->name);
}

static struct error *set_rule(struct shaping *shaping, const struct rule *rule, const char *text,
			      enum origin origin)
{
	bool is_bare = !text || !*text;

	if (is_bare && rule->kind != RULE_SWITCH)
		return needs_value(rule);
	TRY(store(shaping, rule, is_bare ? "yes" : text, origin));
	shaping->is_requested |= !rule->changes_no_stack;
	return NULL;
}

struct rules_file {
	struct shaping *shaping;
	const char *path;
};

/* Cuts "[--]NAME [=:] VALUE" in two, and gives the name as the table spells it. */
static char *split_setting(char *line, char **value)
{
	char *name = line + strspn(line, "-");
	char *end = name;

	for (; isalnum((unsigned char)*end) || *end == '-' || *end == '_'; end++)
		*end = (char)(*end == '_' ? '-' : tolower((unsigned char)*end));
	if (end == name || (*end && !strchr(" \t=:", *end))) {
		*value = NULL;
		return line;
	}

	char *rest = end + strspn(end, " \t");
	/* A C++ name can start with two colons. */
	if (*rest == '=' || (*rest == ':' && rest[1] != ':'))
		rest++;
	*value = lines_unquote(rest);
	*end = '\0';
	return name;
}

static struct error *read_setting(void *context, char *line, size_t number)
{
	const struct rules_file *file = context;
	AUTO_FREE char *beside = NULL;
	char *value;
	const char *name = split_setting(line, &value);
	const struct rule *rule = find_rule(name);

	(void)number;
	if (!rule)
		return no_such_rule(name);
	/* Own frames are picked from the default ones. Other selections decide what is captured. */
	if (rule->field == FIELD(frames) && value && *value &&
	    strcasecmp(value, frame_selection_names[FRAMES_OWN]) != 0)
		return error_new(EINVAL, "write 'frames own', or give --frames on the command line",
				 "there is no shaping rule 'frames %.80s'", value);
	if (rule->kind == RULE_FILE)
		return error_new(EINVAL, "give --rules once for each file",
				 "a rules file cannot name another");
	if (rule->kind == RULE_SOURCE_MAP && value && *value && *value != '/') {
		int folder_length = (int)(base_name(file->path) - file->path);

		if (asprintf(&value, "%.*s%s", folder_length, file->path, value) < 0)
			return error_oom();
		beside = value;
	}
	return set_rule(file->shaping, rule, beside ?: value, ORIGIN_FILE);
}

struct error *shaping_set(struct shaping *shaping, const char *name, const char *value)
{
	const struct rule *rule = find_rule(name);
	struct rules_file file = { shaping, value };

	if (!rule)
		return no_such_rule(name);
	if (rule->kind != RULE_FILE)
		return set_rule(shaping, rule, value, ORIGIN_CALLER);
	return value && *value ? lines_read_settings(value, read_setting, &file)
			       : needs_value(rule);
}

struct error *shaping_read_environment(struct shaping *shaping)
{
	const char *limit = secure_getenv(LIMIT_VARIABLE);

	if (!limit || !*limit)
		return NULL;

	struct error *error = set_rule(shaping, find_rule("limit"), limit, ORIGIN_ENVIRONMENT);
	return error ? error_wrap(error, LIMIT_VARIABLE) : NULL;
}

bool shaping_is_requested(const struct shaping *shaping)
{
	return shaping->is_requested;
}

const struct own_code *shaping_own_code(const struct shaping *shaping)
{
	return &shaping->own;
}

const struct query *shaping_query(const struct shaping *shaping)
{
	return &shaping->query;
}

struct stack_layout shaping_layout(const struct shaping *shaping)
{
	return (struct stack_layout){ (enum stack_style)shaping->style.value,
				      shaping->reverse.value != 0,
				      query_grouping(&shaping->query) };
}
