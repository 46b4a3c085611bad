#pragma once

/* `convert --debug-dir`: the flag, and what is said of the builds that the folders lack. */

#include "cli/options/options.h"
#include "profile/naming.h"

struct naming_settings {
	VECTOR(const char *) folders; /* ends with NULL, unless it is empty */
};

extern const struct flag_group naming_flags;

/* Fills a zeroed `naming`, and gives it. NULL if no folder was named. */
struct naming *naming_settings_open(const struct naming_settings *settings, struct naming *naming);

/* Call it once all inputs are read. It fails only for a folder that is missing. */
MUST_USE struct error *naming_report(const struct naming *naming);
