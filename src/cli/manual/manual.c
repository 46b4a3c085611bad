#include "cli/manual/manual.h"

static const struct definition exit_statuses[] = {
	{ "0", "Success. For doctor: recording will work." },
	{ "1", "A failure, also of one among several processes; the others are still reported." },
	{ "2", "Wrong usage." },
	{ "125", "With a command after --: any failure of stacktap's, wrong usage included." },
	{ "126", "The command could not be run." },
	{ "127", "The command was not found." },
	{ "any", "Otherwise, with a command, its own status: 128+N if signal N ended it." },
	{ 0 },
};

static const struct definition variables[] = {
	{ "STACKTAP_LIMIT", "The default of --limit." },
	{ "STACKTAP_PYROSCOPE_AUTH, STACKTAP_PARCA_AUTH, STACKTAP_OTLP_AUTH",
	  "USER:PASSWORD or a bearer token for --push. A command does not inherit them." },
	{ "STACKTAP_OLDER_KERNEL",
	  "For tests: kernel features to do without, separated by commas. A version such as 5.15 "
	  "stands for all that came later." },
	{ "DEBUGINFOD_URLS", "Servers to ask for debug files. Without it none is asked." },
	{ "DEBUGINFOD_TIMEOUT",
	  "Seconds of silence after which a server is given up (default 10)." },
	{ "NO_COLOR", "If not empty, no colours are used." },
	{ "TERM", "If it is dumb, there are no colours and no progress line." },
	{ "TMPDIR", "Where top keeps a command's output while it has the screen (default /tmp)." },
	{ "TZ", "The zone of the times that are typed and shown." },
	{ "PATH, LD_LIBRARY_PATH",
	  "Where the command after -- is found, and the libraries that watch probes before it "
	  "starts." },
	{ "SUDO_UID, SUDO_GID",
	  "Set by sudo. That user runs the command after --, and owns the files that are made." },
	{ 0 },
};

const struct glossary glossaries[] = {
	{ "Exit status", "Status", exit_statuses },
	{ "Environment", "Variable", variables },
	{ 0 },
};

const char *flag_choice(const struct flag *flag, size_t index)
{
	if (flag->choice_at)
		return flag->choice_at(index);
	return flag->choices ? flag->choices[index] : NULL;
}

/* NULL if the command does not offer the flag. */
static const char *wording_of(const struct command *command, const struct flag *flag)
{
	for (const struct flag_wording *own = command->wordings; own && own->name; own++) {
		if (equals(own->name, flag->name))
			return own->help;
	}
	return flag->help;
}

static void append(struct offer *offer, const char *text)
{
	strncat(offer->help, text, sizeof(offer->help) - strlen(offer->help) - 1);
}

static void compose_help(struct offer *offer, const char *wording)
{
	const char *(*choice_at)(size_t) = offer->flag->choice_at;

	offer->help[0] = '\0';
	for (size_t i = 0; choice_at && choice_at(i); i++) {
		append(offer, choice_at(i));
		append(offer, !choice_at(i + 1) ? " " : choice_at(i + 2) ? ", " : " or ");
	}
	append(offer, wording);
}

bool offer_next(const struct command *command, struct offer *offer)
{
	const struct flag *flag = offer->flag ? offer->flag + 1 : NULL;

	for (offer->use = offer->use ?: command->groups; offer->use->group; offer->use++) {
		const struct flag_group *group = offer->use->group;

		for (flag = flag ?: group->flags; flag->name; flag++) {
			const char *wording = wording_of(command, flag);

			if (!wording)
				continue;
			offer->flag = flag;
			offer->starts_section =
				!offer->title || !equals(offer->title, group->title);
			offer->title = group->title;
			compose_help(offer, wording);
			return true;
		}
		flag = NULL;
	}
	return false;
}
