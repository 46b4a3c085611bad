#pragma once

/* The flags of `convert` that choose a range of time in a directory, for each side. */

#include "base/moment.h"
#include "cli/options/options.h"

struct range_settings {
	const char *since;
	const char *until;
	const char *base_since;
	const char *base_until;
	/* These come from range_settings_complete(). */
	struct time_range range;
	struct time_range base_range;
};

extern const struct flag_group range_flags;

/* `is_one_archive` says that both ranges are of the same directories. Then an open end stops where
 * the other range begins. */
MUST_USE struct error *range_settings_complete(struct range_settings *settings,
					       const struct operands *operands,
					       bool is_one_archive);
