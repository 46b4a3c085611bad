#pragma once

#include "stored.h"

#include "profile/reshape.h"

/* From options such as "limit=3 drop-unknown". */
static inline struct shaping *shaping_of(const char *options)
{
	AUTO_FREE char *copy = strdup(options);
	struct shaping *shaping = NULL;

	assert_ok(shaping_new(&shaping));
	for (char *rest = copy; rest && *rest;) {
		char *value = strsep(&rest, " ");
		const char *name = strsep(&value, "=");

		assert_ok(shaping_set(shaping, name, value));
	}
	return shaping;
}

/* Consumes the shaping. Both texts are folded stacks. */
static inline void assert_shaped(struct shaping *shaping, const char *before, const char *after)
{
	struct profile *profile = parsed(before);

	assert_ok(profile_reshape(&profile, shaping));
	assert_folded(profile, after);
	shaping_free(shaping);
}
