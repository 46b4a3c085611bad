#pragma once

/* Casts between the library's public handles and the inner types. The public errors and shapings
 * are the inner ones under other names. */

#include "shape/shaping.h"
#include "stacktap.h"

static inline struct stacktap_error *error_to_public(struct error *error)
{
	return (struct stacktap_error *)error;
}

static inline struct error *error_from_public(const struct stacktap_error *error)
{
	return (struct error *)error;
}

static inline struct stacktap_shaping *shaping_to_public(struct shaping *shaping)
{
	return (struct stacktap_shaping *)shaping;
}

static inline struct shaping *shaping_from_public(const struct stacktap_shaping *shaping)
{
	return (struct shaping *)shaping;
}

/* For public enums that are passed on by a cast. */
#define ASSERT_SAME_VALUE(public, inner) _Static_assert((int)(public) == (int)(inner), #public)
