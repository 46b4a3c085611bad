#include "cli/cures.h"

static const struct cure {
	enum cause cause;
	const char *text; /* it names one flag */
} cures[] = {
	{ CAUSE_STACK_LIMIT, "raise --max-stack-bytes" },
	{ CAUSE_PYTHON_DEPTH, "raise --max-depth" },
	{ CAUSE_TOO_MANY, "raise --max-table-bytes" },
	{ CAUSE_FRAME_POINTERS, "use --unwind tables" },
	{ CAUSE_LOST, "lower --rate" },
	{ CAUSE_STACK_DROPPED, "lower --rate" },
	{ CAUSE_STACK_DROPPED, "raise --max-stack-bytes, with which the ring grows" },
};

static bool has_flag(const struct command *command, const char *name)
{
	size_t length = strcspn(name, " ,");

	for (const struct group_use *use = command->groups; use->group; use++) {
		for (const struct flag *flag = use->group->flags; flag->name; flag++) {
			if (strlen(flag->name) == length && starts_with(name, flag->name))
				return true;
		}
	}
	return false;
}

const char *cure_for(enum cause cause, const struct command *command)
{
	for (const struct cure *cure = cures; cure < cures + ARRAY_SIZE(cures); cure++) {
		if (cure->cause == cause && has_flag(command, strstr(cure->text, "--") + 2))
			return cure->text;
	}
	return NULL;
}

const char *cure_in_file(enum cause cause, const char *path, const struct command *command)
{
	switch (cause) {
	case CAUSE_NO_UNWIND_INFO:
		return *path == '[' ? "have its compiler keep frame pointers"
				    : "build it with -fasynchronous-unwind-tables";
	case CAUSE_OTHER_STACK:
		return "try --unwind fp";
	case CAUSE_FILE_UNREADABLE:
		return "stacktap doctor tells why";
	case CAUSE_FILE_STALLED:
		return "run it from a local disk";
	default:
		return cure_for(cause, command);
	}
}
