#pragma once

/* The backlog is a nameless file that keeps what stacktap and its command would print while top has
 * the screen. Meanwhile neither reads the keyboard through standard input. */

#include "base/error.h"

/* A zeroed backlog holds nothing. */
struct top_backlog {
	bool is_open;
	int fd;
	int originals[STDERR_FILENO + 1]; /* -1 for a stream that is not diverted */
	off_t replayed;
};

/* Diverts those standard streams that are terminals. */
MUST_USE struct error *top_backlog_open(struct top_backlog *backlog, bool has_command);

/* The latest line, as raw text. */
void top_backlog_last_line(const struct top_backlog *backlog, char *line, size_t size);

/* Gives stacktap its streams back, and prints what has come since the last call. */
void top_backlog_replay(struct top_backlog *backlog);

/* Replays the rest. */
void top_backlog_close(struct top_backlog *backlog);
