/* Completion for zsh. */

#include "cli/manual/manual.h"

static const char engine[] =
	"\tif ((CURRENT == 2)) || [[ $words[2] == help && $CURRENT == 3 ]]; then\n"
	"\t\tif [[ $PREFIX == -* ]]; then\n"
	"\t\t\tcompadd -- --help --version\n"
	"\t\telse\n"
	"\t\t\t_describe command subcommands\n"
	"\t\tfi\n"
	"\t\treturn\n"
	"\tfi\n"
	"\tlocal dashes=$words[(i)--]\n"
	"\tif [[ -n $runs ]] && ((dashes < CURRENT)); then\n"
	"\t\tshift $dashes words\n"
	"\t\t((CURRENT -= dashes))\n"
	"\t\t_normal\n"
	"\telse\n"
	"\t\tshift words\n"
	"\t\t((CURRENT--))\n"
	"\t\t_arguments -s -S : '--help[describe this command]' $specifications\n"
	"\tfi\n"
	"}\n\n"
	"# Either zsh has found this file in fpath, or it was sourced.\n"
	"if [[ $funcstack[1] == _stacktap ]]; then\n"
	"\t_stacktap \"$@\"\n"
	"else\n"
	"\tcompdef _stacktap stacktap\n"
	"fi\n";

static const char *const actions[] = {
	[VALUE_TEXT] = " ",
	[VALUE_FILE] = "_files",
	[VALUE_DIRECTORY] = "_files -/",
	[VALUE_PID] = "_sequence _pids",
};

/* Inside single quotes, and inside a specification. */
static void print_text(FILE *stream, const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stream);
		else
			fprintf(stream, "%s%c", strchr("\\[]:", *text) ? "\\" : "", *text);
	}
}

static void print_value(FILE *stream, const struct flag *flag)
{
	size_t count = 0;

	fputc(':', stream);
	print_text(stream, flag->value);
	fputc(':', stream);
	for (; flag_choice(flag, count); count++)
		fprintf(stream, "%c%s", count ? ' ' : '(', flag_choice(flag, count));
	fputs(count ? ")" : actions[flag->kind], stream);
}

/* The star keeps a flag on offer once it is there, since any may be repeated. */
static void print_offer(FILE *stream, const struct offer *offer)
{
	const struct flag *flag = offer->flag;
	const char *sign = flag->value ? "=" : "";

	if (flag->letter)
		fprintf(stream, "\t\t'*'{-%c%s,--%s%s}'[", flag->letter, flag->value ? "+" : "",
			flag->name, sign);
	else
		fprintf(stream, "\t\t'*--%s%s[", flag->name, sign);
	print_text(stream, offer->help);
	fputc(']', stream);
	if (flag->value)
		print_value(stream, flag);
	fputs("'\n", stream);
}

static void print_command(FILE *stream, const struct command *command)
{
	fprintf(stream, "\t%s) %sspecifications=(\n", command->name,
		command->takes_command ? "runs=yes " : "");
	for_each_offer(offer, command)
		print_offer(stream, &offer);
	if (command->takes_words) {
		fputs("\t\t'*", stream);
		print_value(stream, &(struct flag){ .value = "argument",
						    .kind = command->word_kind,
						    .choices = command->word_choices });
		fputs("'\n", stream);
	}
	fputs("\t) ;;\n", stream);
}

void manual_write_zsh_completion(FILE *stream)
{
	fputs("#compdef stacktap\n# Completion of stacktap for zsh, from `stacktap generate "
	      "zsh`.\n\n"
	      "_stacktap()\n{\n\tlocal runs\n\tlocal -a specifications\n\tlocal -a subcommands=(\n"
	      "\t\t'help:describe a command'\n",
	      stream);
	for (const struct command *const *command = commands; *command; command++) {
		fprintf(stream, "\t\t'%s:", (*command)->name);
		print_text(stream, (*command)->summary);
		fputs("'\n", stream);
	}
	fputs("\t)\n\tcase $words[2] in\n", stream);
	for (const struct command *const *command = commands; *command; command++)
		print_command(stream, *command);
	fprintf(stream, "\tesac\n%s", engine);
}
