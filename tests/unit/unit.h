#pragma once

/* cmocka needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define assert_ok(call)                                    \
	do {                                               \
		struct error *unexpected = (call);         \
		if (unexpected)                            \
			fail_msg("%s", unexpected->cause); \
	} while (0)
