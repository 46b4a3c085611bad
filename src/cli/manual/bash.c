/* Completion for bash. It works without the bash-completion package, except after "--". */

#include "cli/manual/manual.h"

static const char engine[] =
	"_stacktap()\n"
	"{\n"
	"\tlocal current=$2 command=${COMP_WORDS[1]} flag=${COMP_WORDS[COMP_CWORD - 1]}\n"
	"\tlocal flags= words= value= runs= prefix= i\n"
	"\tCOMPREPLY=()\n"
	"\tif ((COMP_CWORD == 1)) || [[ $command == help && $COMP_CWORD == 2 ]]; then\n"
	"\t\tcommand=\n"
	"\tfi\n"
	"\t# Bash makes three words of --flag=value.\n"
	"\tif [[ $flag == = ]]; then\n"
	"\t\tflag=${COMP_WORDS[COMP_CWORD - 2]}\n"
	"\tfi\n"
	"\t_stacktap_describe \"$command\" \"$flag\"\n"
	"\tfor ((i = 2; i < COMP_CWORD; i++)); do\n"
	"\t\t[[ ${COMP_WORDS[i]} == -- ]] || continue\n"
	"\t\tflags= value=\n"
	"\t\t[[ $runs ]] || break\n"
	"\t\tif declare -F _command_offset >/dev/null; then\n"
	"\t\t\t_command_offset $((i + 1))\n"
	"\t\t\treturn\n"
	"\t\tfi\n"
	"\t\twords=:file\n"
	"\t\t((COMP_CWORD > i + 1)) || words=:command\n"
	"\t\tbreak\n"
	"\tdone\n"
	"\tif [[ ! $value && ($current == -* || ! $words) ]]; then\n"
	"\t\twords=$flags\n"
	"\tfi\n"
	"\tcase ${value:-$words} in\n"
	"\t:text) ;;\n"
	"\t:file | :directory | :command)\n"
	"\t\tcompopt -o filenames\n"
	"\t\twords=${value:-$words}\n"
	"\t\tmapfile -t COMPREPLY < <(compgen -A \"${words#:}\" -- \"$current\") ;;\n"
	"\t:pid)\n"
	"\t\tprefix=${current%\"${current##*,}\"}\n"
	"\t\tmapfile -t COMPREPLY < <(builtin cd /proc &&\n"
	"\t\t\tcompgen -d -X '*[!0-9]*' -P \"$prefix\" -- \"${current##*,}\") ;;\n"
	"\t*) mapfile -t COMPREPLY < <(compgen -W \"${value:-$words}\" -- \"$current\") ;;\n"
	"\tesac\n"
	"}\n\n"
	"complete -F _stacktap stacktap\n";

static const char *const kinds[] = {
	[VALUE_TEXT] = ":text",
	[VALUE_FILE] = ":file",
	[VALUE_DIRECTORY] = ":directory",
	[VALUE_PID] = ":pid",
};

/* Its choices, or else its kind. */
static void print_values(FILE *stream, const char *variable, const struct flag *flag)
{
	fprintf(stream, "%s='%s", variable, flag_choice(flag, 0) ? "" : kinds[flag->kind]);
	for (size_t i = 0; flag_choice(flag, i); i++)
		fprintf(stream, "%s%s", i ? " " : "", flag_choice(flag, i));
	fputc('\'', stream);
}

static void print_command(FILE *stream, const struct command *command)
{
	fprintf(stream, "\t%s)\n\t\tflags='--help", command->name);
	for_each_offer(offer, command)
		fprintf(stream, " --%s", offer.flag->name);
	fputs(command->takes_command ? "' runs=yes " : "' ", stream);
	if (command->takes_words)
		print_values(stream, "words",
			     &(struct flag){ .kind = command->word_kind,
					     .choices = command->word_choices });
	fputs("\n\t\tcase $2 in\n", stream);
	for_each_offer(offer, command) {
		if (!offer.flag->value)
			continue;
		fprintf(stream, "\t\t--%s", offer.flag->name);
		if (offer.flag->letter)
			fprintf(stream, " | -%c", offer.flag->letter);
		fputs(") ", stream);
		print_values(stream, "value", offer.flag);
		fputs(" ;;\n", stream);
	}
	fputs("\t\tesac ;;\n", stream);
}

void manual_write_bash_completion(FILE *stream)
{
	fputs("# Completion of stacktap for bash, from `stacktap generate bash`.\n\n"
	      "# Tells _stacktap about command $1 and its flag $2.\n"
	      "_stacktap_describe()\n{\n\tcase $1 in\n\t'') flags='--help --version' words='help",
	      stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, " %s", (*command)->name);
	fputs("' ;;\n", stream);
	for (const struct command *const *command = commands; *command; command++)
		print_command(stream, *command);
	fprintf(stream, "\tesac\n}\n\n%s", engine);
}
