#pragma once

/* Reading and checking tokens and passwords. No error quotes one. */

#include "base/error.h"

/* The file's one line, from malloc(). */
MUST_USE struct error *secret_read(const char *path, char **out);

/* Whether the secret can go in a header. */
MUST_USE struct error *secret_check(const char *secret);

/* Takes the same time wherever the two differ. */
bool secret_matches(const char *secret, const char *offered);
