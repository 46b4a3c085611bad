#pragma once

/* What a user can do about a marker. It depends on the command, since they have different flags. */

#include "base/cause.h"
#include "cli/options/options.h"

/* The first cure whose flag the command has, or NULL. */
const char *cure_for(enum cause cause, const struct command *command);

/* For a cause that cuts many stacks, in the file at `path`, which is a marker's name for generated
 * code. It may be a cure that is not worth its trouble for a few. NULL if there is none. */
const char *cure_in_file(enum cause cause, const char *path, const struct command *command);
