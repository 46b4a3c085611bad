#include "unit.h"

#include <stdio.h>

#include "cli/options/options.h"

#define MAX_ARGUMENTS 8

struct settings {
	bool quiet;
	const char *output;
	unsigned int color;
	uint64_t duration;
};

static const struct flag_group group = {
	.flags =
		(const struct flag[]){
			{ .name = "quiet",
			  .letter = 'q',
			  .set = flag_set_true,
			  .member = offsetof(struct settings, quiet) },
			{ .name = "output",
			  .letter = 'o',
			  .value = "FILE",
			  .set = flag_set_text,
			  .member = offsetof(struct settings, output) },
			{ .name = "color",
			  .value = "C",
			  .set = flag_set_choice,
			  .member = offsetof(struct settings, color),
			  .choices = (const char *const[]){ "red", "green", NULL } },
			{ .name = "duration",
			  .letter = 'd',
			  .value = "T",
			  .set = flag_set_duration,
			  .member = offsetof(struct settings, duration) },
			{ 0 },
		},
};
static const struct group_use groups[] = { { &group, 0 }, { 0 } };
static const struct command wrapper = { .name = "wrap", .groups = groups, .takes_command = true };
static const struct command reader = { .name = "read", .groups = groups, .takes_words = true };

static void describe(FILE *stream, const struct settings *settings, const struct operands *operands)
{
	if (settings->quiet)
		fputs(" quiet", stream);
	if (settings->output)
		fprintf(stream, " output:%s", settings->output);
	if (settings->color)
		fputs(" green", stream);
	if (settings->duration)
		fprintf(stream, " ns:%lu", settings->duration);
	vector_for_each(word, &operands->words)
		fprintf(stream, " word:%s", *word);
	for (char **word = operands->command; word && *word; word++)
		fprintf(stream, " run:%s", *word);
}

/* The outcome is what was set, or the error's cause and cure. */
static void expect(const struct command *command, const char *line, const char *outcome)
{
	AUTO_FREE char *words = strdup(line);
	AUTO_FREE char *text = NULL;
	char *arguments[MAX_ARGUMENTS + 1] = { 0 };
	struct settings settings = { 0 };
	struct operands operands = { 0 };
	bool wants_help = false;
	char *rest = words;
	size_t size;

	for (size_t i = 0; i < MAX_ARGUMENTS; i++)
		arguments[i] = strsep(&rest, " ");

	struct error *error = options_parse(command, arguments, &settings, &operands, &wants_help);
	FILE *stream = open_memstream(&text, &size);
	if (error)
		fprintf(stream, " %s; %s", error->cause, error->cure ?: "-");
	else if (wants_help)
		fputs(" help", stream);
	else
		describe(stream, &settings, &operands);
	fclose(stream);
	error_free(error);
	options_clear(command, &settings, &operands);
	assert_string_equal(text + (size > 0), outcome);
}

static void a_value_may_be_joined_or_apart(void **state)
{
	static const char *const lines[] = { "-q -o a=b",       "-qoa=b",
					     "-qo a=b",         "--output a=b --quiet",
					     "--output=a=b -q", "-o first -q -o a=b" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		expect(&wrapper, lines[i], "quiet output:a=b");
	expect(&wrapper, "-o - --color green -d 2ms", "output:- green ns:2000000");
}

static void what_follows_two_dashes_is_left_alone(void **state)
{
	(void)state;
	expect(&wrapper, "-q -- ls -o --help --", "quiet run:ls run:-o run:--help run:--");
	expect(&wrapper, "-q --", "quiet");
	expect(&reader, "a -q - -- -o", "quiet word:a word:- word:-o");
}

static void help_wins_over_any_mistake(void **state)
{
	(void)state;
	expect(&wrapper, "--nonsense -h", "help");
	expect(&reader, "--color=blue --help", "help");
}

static void a_mistake_is_named_with_its_cure(void **state)
{
	static const char *const mistakes[][2] = {
		{ "--ouptut=a", "wrap has no flag --ouptut; did you mean --output?" },
		{ "-output a", "wrap has no flag -output; did you mean --output?" },
		{ "-qz", "wrap has no flag -qz; see 'stacktap wrap --help'" },
		{ "--quiet=no", "--quiet takes no value; leave the value out" },
		{ "-o", "--output needs a value: --output FILE; -" },
		{ "-o -- ls", "--output needs a value: --output FILE; -" },
		{ "--output=", "--output: the value is empty; -" },
		{ "--color blue", "--color: 'blue' is not valid; choose one of red, green" },
		{ "12", "wrap does not expect '12'; put -p before a process id, or -- before a "
			"command to run" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		expect(&wrapper, mistakes[i][0], mistakes[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_value_may_be_joined_or_apart),
		cmocka_unit_test(what_follows_two_dashes_is_left_alone),
		cmocka_unit_test(help_wins_over_any_mistake),
		cmocka_unit_test(a_mistake_is_named_with_its_cure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
