#pragma once

/* The pattern of --match: an extended regular expression that is searched for in command lines. */

#include <sys/types.h>

#include "base/error.h"

struct command_pattern;

MUST_USE struct error *command_pattern_new(const char *expression, struct command_pattern **out);

/* Accepts NULL. */
void command_pattern_free(struct command_pattern *pattern);

/* The words are joined by spaces, and a kernel thread is "[NAME]", as ps shows them. False for a
 * process that is gone or blocks the read, and for this one and wrappers of it such as sudo, which
 * have the expression itself among their words. */
bool command_pattern_matches(struct command_pattern *pattern, pid_t pid);
