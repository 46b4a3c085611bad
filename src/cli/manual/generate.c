#include <errno.h>

#include "cli/manual/help.h"
#include "cli/manual/manual.h"

struct generate_settings {
	unsigned int document;
};

static const char *const names[] = { "bash", "zsh", "man", "markdown", NULL };

static void (*const writers[])(FILE *stream) = {
	manual_write_bash_completion,
	manual_write_zsh_completion,
	manual_write_man_page,
	manual_write_markdown,
};

static struct error *check(void *settings, const struct operands *operands)
{
	static const struct flag word = { .choices = names,
					  .member = offsetof(struct generate_settings, document) };

	if (operands->words.count != 1)
		return error_new(EINVAL, "see 'stacktap generate --help'",
				 "generate takes one word");
	return flag_set_choice(settings, &word, operands->words.items[0]);
}

static int run(void *settings, const struct operands *operands)
{
	(void)operands;
	writers[((const struct generate_settings *)settings)->document](stdout);
	return finish_printing();
}

const struct command generate_command = {
	.name = "generate",
	.summary = "print a shell's completion script, or the manual",
	.synopsis = "bash | zsh | man | markdown",
	.description =
		"Prints what 'make install' and the package put in place, for a machine that "
		"has only the executable.",
	.examples =
		(const struct example[]){
			{ "source <(stacktap generate bash)",
			  "Complete commands and flags in this shell." },
			{ "stacktap generate man | man -l -", "Read the man page." },
			{ 0 },
		},
	.groups = (const struct group_use[]){ { 0 } },
	.privileges = PRIVILEGE_FILES,
	.settings_size = sizeof(struct generate_settings),
	.takes_words = true,
	.word_choices = names,
	.check = check,
	.run = run,
};
