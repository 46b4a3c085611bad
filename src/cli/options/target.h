#pragma once

/* The flags that choose the processes to observe. */

#include "cli/options/options.h"
#include "collect/target.h"

struct target_settings {
	struct target target;
	bool as_root;
};

/* Both fill a struct target_settings. The second is for commands that can run one. */
extern const struct flag_group target_flags;
extern const struct flag_group launch_flags;

/* Adds the ids in a list such as "12,34". */
MUST_USE struct error *target_settings_add_pids(struct target_settings *settings, const char *list);

/* There must be exactly one kind of target. */
MUST_USE struct error *target_settings_check(const struct target_settings *settings,
					     const struct operands *operands);
