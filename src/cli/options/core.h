#pragma once

/* The flags that name a core file in place of running processes. */

#include "cli/options/target.h"

struct core_settings {
	const char *path; /* NULL unless the target is a core */
	const char *root;
};

extern const struct flag_group core_flags;

/* Call it before the operands are taken for process ids. */
MUST_USE struct error *core_settings_check(const struct core_settings *settings,
					   const struct target_settings *target,
					   const struct operands *operands);

/* What reading the core takes, of enum privilege. */
unsigned int core_settings_privileges(const struct core_settings *settings);
