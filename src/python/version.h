#pragma once

#include "base/util.h"

struct python_version {
	uint8_t major;
	uint8_t minor;
	uint8_t micro;
	bool is_free_threaded;
	char text[28]; /* as platform.python_version() gives it, or less if less is known */
};

static inline bool python_is_at_least(const struct python_version *version, int major, int minor)
{
	return version->major != major ? version->major > major : version->minor >= minor;
}
