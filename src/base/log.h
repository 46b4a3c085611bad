#pragma once

/* A logger takes warnings and details to the caller, since only the command line prints. A message
 * may hold raw text from a target. */

#include "base/util.h"

enum log_level {
	LOG_LEVEL_WARNING, /* the result lacks something, and the user should know why */
	LOG_LEVEL_WAIT,    /* what the run is waiting for, once that takes long */
	LOG_LEVEL_DETAIL,  /* shown with --verbose */
};

struct logger {
	void (*write)(void *context, enum log_level level, const char *message);
	void *context;
};

/* These accept a NULL or zeroed logger. */
PRINTF_LIKE(2) void log_warning(const struct logger *logger, const char *format, ...);
PRINTF_LIKE(2) void log_wait(const struct logger *logger, const char *format, ...);
PRINTF_LIKE(2) void log_detail(const struct logger *logger, const char *format, ...);
