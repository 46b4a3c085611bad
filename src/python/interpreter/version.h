#pragma once

/* Telling which version of CPython a file holds. */

#include "base/util.h"

struct python_version {
	uint8_t major;
	uint8_t minor;
	uint8_t micro;
	bool is_free_threaded;
	bool is_preview; /* an alpha or a beta */
	char text[28];   /* as platform.python_version() gives it, or less if less is known */
};

static inline bool python_is_at_least(const struct python_version *version, int major, int minor)
{
	return version->major != major ? version->major > major : version->minor >= minor;
}

struct image;

/* For a file that holds a CPython. `runtime` is its address of `_PyRuntime`, or 0. A version that
 * cannot be told has minor 0. */
void python_version_detect(const struct image *image, uint64_t runtime,
			   struct python_version *version);
