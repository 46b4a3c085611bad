#pragma once

/* The debuginfod client downloads debug files that this machine lacks. */

#include "base/log.h"

/* Fetches the debug file with that build id from the servers in DEBUGINFOD_URLS, or takes it from
 * their cache. Gives a descriptor and a path for the caller to free, or -1. Does nothing if the
 * variable is not set. */
int debuginfod_fetch(const char *build_id, const struct logger *logger, char **path);
