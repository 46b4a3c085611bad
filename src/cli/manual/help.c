#include "cli/manual/help.h"

#include <errno.h>

#include "cli/manual/manual.h"
#include "cli/messages.h"

#define WIDTH 80
#define HELP_COLUMN 28

/* `column` is where the cursor is, and where the following lines begin. */
static void print_wrapped(FILE *stream, const char *text, int column)
{
	int used = column;

	while (*text) {
		int length = (int)strcspn(text, " \n");

		/* Alone at the end of a line, this would look like a hyphen. */
		if (starts_with(text, "-- "))
			length = 3 + (int)strcspn(text + 3, " \n");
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

static void print_flag(FILE *stream, const struct offer *offer)
{
	const struct flag *flag = offer->flag;
	int used = flag->letter ? fprintf(stream, "  -%c, ", flag->letter)
				: fprintf(stream, "%6s", "");

	used += fprintf(stream, "--%s", flag->name);
	if (flag->value)
		used += fprintf(stream, " %s", flag->value);
	if (used + 2 > HELP_COLUMN)
		used = fprintf(stream, "\n") - 1;
	fprintf(stream, "%*s", HELP_COLUMN - used, "");
	print_wrapped(stream, offer->help, HELP_COLUMN);
}

void help_print_overview(FILE *stream)
{
	print_wrapped(stream, MANUAL_INTRODUCTION, 0);
	fputs("\nUsage: stacktap COMMAND [FLAGS]\n\nCommands:\n", stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
	fputs("\n'stacktap COMMAND --help' describes one; 'stacktap --version' gives the "
	      "version.\n",
	      stream);
}

void help_print_command(FILE *stream, const struct command *command)
{
	int column = fprintf(stream, "Usage: stacktap %s ", command->name);

	print_wrapped(stream, command->synopsis, column);
	fputc('\n', stream);
	print_wrapped(stream, command->description, 0);
	for_each_offer(offer, command) {
		if (offer.starts_section)
			fprintf(stream, "\n%s:\n", offer.title);
		print_flag(stream, &offer);
	}
	fputs("\nExamples:\n", stream);
	for (const struct example *example = command->examples; example->command; example++) {
		fprintf(stream, "  %s\n%6s", example->command, "");
		print_wrapped(stream, example->effect, 6);
	}
}

int finish_printing(void)
{
	if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
		return STATUS_OK;
	say_error(error_system(errno, NULL, "cannot write to standard output"));
	return STATUS_FAILED;
}
