#pragma once

/* The debuginfod client downloads debug files that this machine lacks, one at a time and in a
 * thread of its own, so that whoever asks can stop waiting. Any thread may call these. */

#include "base/log.h"

struct debuginfod;

/* NULL if DEBUGINFOD_URLS names no server, and without memory. */
struct debuginfod *debuginfod_new(void);

/* All of the following accept NULL. */
struct debuginfod *debuginfod_share(struct debuginfod *client);
void debuginfod_release(struct debuginfod *client);

/* Starts its thread. Call it before a fetch, and not from a job. */
void debuginfod_start(struct debuginfod *client);

/* How one search has fared. */
struct download_state {
	_Atomic bool is_waiting;
	bool is_incomplete; /* a file may yet come */
};

/* Fetches the debug file with that build id, or takes it from the cache. Gives a descriptor and a
 * path for the caller to free, or -1. */
int debuginfod_fetch(struct debuginfod *client, const char *build_id, const struct logger *logger,
		     struct download_state *state, char **path);

/* Ends the waits that are under way, and those of the next moments. The download goes on. */
void debuginfod_stop_waiting(struct debuginfod *client);

/* Whether a download is under way, from a server that has not fallen silent. */
bool debuginfod_is_downloading(struct debuginfod *client);

/* Whether asking again for a file that was not waited for can be quick. */
bool debuginfod_is_free(struct debuginfod *client);

/* Also ends the download. */
void debuginfod_close(struct debuginfod *client);
