#pragma once

/* The flags that choose which frames are shown, and under what names. */

#include "cli/options/capture.h"
#include "shape/shaping.h"

struct shaping_settings {
	struct shaping *shaping;
};

/* Fills a struct shaping_settings. */
extern const struct flag_group shaping_flags;

/* Fills the same struct, beside those. */
extern const struct flag_group query_flags;

/* The setter of those flags, for any other that shaping_set() knows. */
struct error *flag_set_shaping(void *settings, const struct flag *flag, const char *value);

/* Takes in the environment. After this there is a shaping, even if no flag was given. */
MUST_USE struct error *shaping_settings_complete(struct shaping_settings *settings);

/* The same for a command that captures. */
MUST_USE struct error *shaping_settings_complete_for(struct shaping_settings *settings,
						     const struct capture_choices *capture);

/* For a command without query_flags, which a rules file may still hold. */
void shaping_settings_warn_of_query(const struct shaping_settings *settings, const char *command);
