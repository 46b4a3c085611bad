#pragma once

/* Shortens the spelling of C++ types in names. */

#include "base/error.h"
#include "base/pool.h"

struct replacement {
	const char *from;
	const char *to;
};

/* A zeroed one knows just the standard library's types. */
struct simplifier {
	VECTOR(struct replacement) replacements;
	struct pool strings;
};

/* `rule` is FROM=TO. */
MUST_USE struct error *simplifier_add(struct simplifier *simplifier, const char *rule);

/* Gives `name` itself if it stays as it is, else a string in `names`. NULL without memory. */
const char *simplify(const struct simplifier *simplifier, const char *name, struct pool *names);

void simplifier_clear(struct simplifier *simplifier);
