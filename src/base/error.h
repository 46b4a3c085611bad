#pragma once

/* An error is a failure as a value, with its cause and its cure. Functions return NULL for success,
 * and leave their outputs untouched otherwise. Whoever stops passing an error on reports it and
 * frees it. */

#include "base/util.h"

struct error {
	int code; /* an errno value */
	const char *cause;
	const char *cure; /* NULL when there is no advice to give */
};

/* These never return NULL: without memory they give error_oom(). `cure` is copied. */
MUST_USE __attribute__((returns_nonnull))
PRINTF_LIKE(3) struct error *error_new(int code, const char *cure, const char *format, ...);

/* Like error_new(), with the system's text for `code` appended to the cause. */
MUST_USE __attribute__((returns_nonnull))
PRINTF_LIKE(3) struct error *error_system(int code, const char *cure, const char *format, ...);

/* Puts context in front of the cause. Consumes `inner`. */
MUST_USE __attribute__((returns_nonnull))
PRINTF_LIKE(2) struct error *error_wrap(struct error *inner, const char *format, ...);

extern const struct error error_out_of_memory;

/* Inline, so that clang 14's analyzer, which ignores returns_nonnull, knows it for a failure. */
MUST_USE static inline struct error *error_oom(void)
{
	return (struct error *)&error_out_of_memory;
}

/* Accepts NULL. */
void error_free(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                               \
	do {                                    \
		struct error *failure = (call); \
		if (failure)                    \
			return failure;         \
	} while (0)
