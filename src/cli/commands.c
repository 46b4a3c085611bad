#include "cli/options.h"

extern const struct command record_command;

const struct command *const commands[] = {
	&record_command,
	NULL,
};
