#pragma once

#include "base/error.h"

/* Checks, before anything is loaded, what can be known to stand in the way: the kernel's version,
 * its BTF, this process's capabilities and its view of /proc. */
MUST_USE struct error *kernel_support_check(bool allow_unsafe_kernel);

/* The first of those checks, from the two strings that uname gives. */
MUST_USE struct error *kernel_version_check(const char *release, const char *version,
					    bool allow_unsafe_kernel);

/* Explains why the kernel refused a step, such as "loading the BPF programs". */
MUST_USE __attribute__((returns_nonnull)) struct error *kernel_refusal(int code, const char *step);
