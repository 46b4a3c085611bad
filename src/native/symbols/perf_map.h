#pragma once

/* A perf map holds the names that a JIT compiler gives its code, in /tmp/perf-PID.map. */

#include <sys/types.h>

#include "base/util.h"

struct perf_map;

/* Opens the file of the process that calls itself `own_pid`, under its root directory. NULL unless
 * there is a regular file that `owner` owns, or that root owns and all may read, and that was
 * written since `started_at`, in nanoseconds since the Unix epoch. */
struct perf_map *perf_map_open(int root_fd, pid_t own_pid, uid_t owner, uint64_t started_at);

/* Accepts NULL. */
void perf_map_free(struct perf_map *map);

/* The name of the code at `address`, valid until the next call; NULL if the file gives none, or
 * several different ones. Reads lines that were appended since the last call. */
const char *perf_map_lookup(struct perf_map *map, uint64_t address);
