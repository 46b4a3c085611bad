#include "cli/help.h"

#define WIDTH 80
#define HELP_COLUMN 28

/* `column` is where the cursor is, and where the following lines begin. */
static void print_wrapped(FILE *stream, const char *text, int column)
{
	int used = column;

	while (*text) {
		int length = (int)strcspn(text, " \n");

		if (used > column && used + 1 + length > WIDTH)
			used = fprintf(stream, "\n%*s", column, "") - 1;
		used += fprintf(stream, "%s%.*s", used > column ? " " : "", length, text);
		text += length;
		if (*text == '\n')
			used = fprintf(stream, "\n%*s", column, "") - 1;
		text += *text != '\0';
	}
	fputc('\n', stream);
}

static void print_flag(FILE *stream, const struct flag *flag)
{
	int used = flag->letter ? fprintf(stream, "  -%c, ", flag->letter)
				: fprintf(stream, "%6s", "");

	used += fprintf(stream, "--%s", flag->name);
	if (flag->value)
		used += fprintf(stream, " %s", flag->value);
	if (used + 2 > HELP_COLUMN)
		used = fprintf(stream, "\n") - 1;
	fprintf(stream, "%*s", HELP_COLUMN - used, "");
	print_wrapped(stream, flag->help, HELP_COLUMN);
}

void help_print_overview(FILE *stream)
{
	fputs("stacktap shows what a process is doing, from outside and without stopping it:\n"
	      "kernel, native and Python frames in one stack.\n\n"
	      "Usage: stacktap COMMAND [FLAGS]\n\nCommands:\n",
	      stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
	fputs("\n'stacktap COMMAND --help' describes one; 'stacktap --version' gives the "
	      "version.\n",
	      stream);
}

void help_print_command(FILE *stream, const struct command *command)
{
	const char *title = "";

	fprintf(stream, "Usage: stacktap %s %s\n\n", command->name, command->synopsis);
	print_wrapped(stream, command->description, 0);
	for (const struct group_use *use = command->groups; use->group; use++) {
		if (!equals(title, use->group->title))
			fprintf(stream, "\n%s:\n", use->group->title);
		title = use->group->title;
		for (const struct flag *flag = use->group->flags; flag->name; flag++)
			print_flag(stream, flag);
	}
	fputs("\nExamples:\n", stream);
	for (const struct example *example = command->examples; example->command; example++) {
		fprintf(stream, "  %s\n%6s", example->command, "");
		print_wrapped(stream, example->effect, 6);
	}
}
