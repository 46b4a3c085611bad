#include "cli/options/options.h"

#include <errno.h>
#include <stdio.h>

#include "base/number.h"
#include "base/spelling.h"

#define MAX_CURE 256

struct parser {
	const struct command *command;
	char **rest;
	char *settings;
	const struct flag *last_flag; /* NULL once a word has followed it */
};

struct match {
	const struct flag *flag;
	void *settings;
};

/* By letter, or else by name. */
static struct match find_flag(const struct parser *parser, char letter, const char *name)
{
	for (const struct group_use *use = parser->command->groups; use->group; use++) {
		for (const struct flag *flag = use->group->flags; flag->name; flag++) {
			if (letter ? flag->letter == letter : equals(flag->name, name))
				return (struct match){ flag, parser->settings + use->offset };
		}
	}
	return (struct match){ 0 };
}

static struct error *refuse_flag(const struct parser *parser, const char *typed)
{
	struct spelling spelling = { .typed = typed + strspn(typed, "-") };
	char cure[MAX_CURE];

	for (const struct group_use *use = parser->command->groups; use->group; use++) {
		for (const struct flag *flag = use->group->flags; flag->name; flag++)
			spelling_consider(&spelling, flag->name);
	}
	spelling_consider(&spelling, "help");
	if (spelling.best)
		snprintf(cure, sizeof(cure), "did you mean --%s?", spelling.best);
	else
		snprintf(cure, sizeof(cure), "see 'stacktap %s --help'", parser->command->name);
	return error_new(EINVAL, cure, "%s has no flag %s", parser->command->name, typed);
}

/* `value` is NULL unless it was joined to the flag. */
static struct error *apply(struct parser *parser, struct match match, const char *value)
{
	const struct flag *flag = match.flag;

	if (!flag->value && value)
		return error_new(EINVAL, "leave the value out", "--%s takes no value", flag->name);
	if (flag->value && !value) {
		if (!*parser->rest || equals(*parser->rest, "--"))
			return error_new(EINVAL, NULL, "--%s needs a value: --%s %s", flag->name,
					 flag->name, flag->value);
		value = *parser->rest++;
	}

	parser->last_flag = flag;

	struct error *error = flag->set(match.settings, flag, value);
	return error ? error_wrap(error, "--%s", flag->name) : NULL;
}

static struct error *parse_long(struct parser *parser, const char *argument)
{
	const char *sign = strchrnul(argument, '=');
	AUTO_FREE char *typed = strndup(argument, (size_t)(sign - argument));

	if (!typed)
		return error_oom();

	struct match match = find_flag(parser, 0, typed + strlen("--"));
	return match.flag ? apply(parser, match, *sign ? sign + 1 : NULL)
			  : refuse_flag(parser, typed);
}

static struct error *parse_letters(struct parser *parser, const char *argument)
{
	/* Otherwise -rate would be taken for -r with the value "ate". */
	if (find_flag(parser, 0, argument + 1).flag)
		return refuse_flag(parser, argument);
	for (const char *letter = argument + 1; *letter; letter++) {
		struct match match = find_flag(parser, *letter, NULL);

		if (!match.flag)
			return refuse_flag(parser, argument);
		if (match.flag->value)
			return apply(parser, match, letter[1] ? letter + 1 : NULL);
		TRY(apply(parser, match, NULL));
	}
	return NULL;
}

/* With the other words already given, one that follows a value most likely belongs to it. */
static struct error *refuse_spill(const struct flag *flag, const char *word)
{
	char cure[MAX_CURE];

	snprintf(cure, sizeof(cure),
		 "quote a pattern, as in --%s 'old*', or repeat the flag; other files go before it",
		 flag->name);
	return error_new(EINVAL, cure, "--%s takes one value, but '%s' follows that", flag->name,
			 word);
}

static struct error *add_word(struct parser *parser, struct operands *operands, const char *word)
{
	const struct command *command = parser->command;
	const struct flag *flag = TAKE(parser->last_flag);

	if (flag && flag->takes_pattern && operands->words.count)
		return refuse_spill(flag, word);
	if (command->takes_words)
		return vector_push(&operands->words, word) ? NULL : error_oom();
	return error_new(EINVAL,
			 command->takes_command
				 ? "put -p before a process id, or -- before a command to run"
				 : NULL,
			 "%s does not expect '%s'", command->name, word);
}

struct error *options_parse(const struct command *command, char **arguments, void *settings,
			    struct operands *operands, bool *wants_help)
{
	struct parser parser = { command, arguments, settings, NULL };
	char **end = arguments;

	for (; *end && !equals(*end, "--"); end++)
		*wants_help |= equals(*end, "--help") || equals(*end, "-h");
	if (*wants_help)
		return NULL;
	if (*end && end[1] && command->takes_command)
		operands->command = end + 1;

	while (parser.rest < end) {
		const char *argument = *parser.rest++;

		if (starts_with(argument, "--"))
			TRY(parse_long(&parser, argument));
		else if (argument[0] == '-' && argument[1])
			TRY(parse_letters(&parser, argument));
		else
			TRY(add_word(&parser, operands, argument));
	}
	parser.last_flag = NULL;
	while (!command->takes_command && *end && *++end)
		TRY(add_word(&parser, operands, *end));
	return command->check ? command->check(settings, operands) : NULL;
}

void options_clear(const struct command *command, void *settings, struct operands *operands)
{
	for (const struct group_use *use = command->groups; use->group; use++) {
		if (use->group->clear)
			use->group->clear((char *)settings + use->offset);
	}
	vector_free(&operands->words);
}

static void *member_of(void *settings, const struct flag *flag)
{
	return (char *)settings + flag->member;
}

struct error *flag_set_true(void *settings, const struct flag *flag, const char *value)
{
	(void)value;
	*(bool *)member_of(settings, flag) = true;
	return NULL;
}

struct error *flag_set_text(void *settings, const struct flag *flag, const char *value)
{
	if (!*value)
		return error_new(EINVAL, NULL, "the value is empty");
	*(const char **)member_of(settings, flag) = value;
	return NULL;
}

struct error *flag_set_choice(void *settings, const struct flag *flag, const char *value)
{
	char cure[MAX_CURE] = "choose one of";

	for (unsigned int i = 0; flag->choices[i]; i++) {
		size_t length = strlen(cure);

		if (equals(value, flag->choices[i])) {
			*(unsigned int *)member_of(settings, flag) = i;
			return NULL;
		}
		snprintf(cure + length, sizeof(cure) - length, "%s %s", i ? "," : "",
			 flag->choices[i]);
	}
	return error_new(EINVAL, cure, "'%s' is not valid", value);
}

struct error *flag_set_duration(void *settings, const struct flag *flag, const char *value)
{
	return parse_duration(value, member_of(settings, flag));
}
