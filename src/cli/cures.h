#pragma once

/* What a user can do about a marker. It depends on the command, since they have different flags. */

#include "base/cause.h"
#include "cli/options/options.h"

/* The first cure whose flag the command has, or NULL. */
const char *cure_for(enum cause cause, const struct command *command);
