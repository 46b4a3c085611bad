#pragma once

/* The privileges that a command keeps once it is under way. All other capabilities are given up. */

#include "base/util.h"

/* What a command still does once it is under way. Each takes some capabilities. */
enum privilege {
	PRIVILEGE_FILES = 1 << 0, /* reads and writes what the user names, and hands it to them */
	PRIVILEGE_OBSERVING = 1 << 1,
	PRIVILEGE_LISTENING = 1 << 2,
	PRIVILEGE_UPROBES = 1 << 3,
	PRIVILEGE_SIGNALLING = 1 << 4, /* passes signals on to a command */
	PRIVILEGE_SOURCES = 1 << 5,    /* reads source files as the user who ran sudo */
	PRIVILEGE_ROOTS = 1 << 6,      /* follows a path that the user names into /proc/PID/root */
};

/* Notes what a command needs. A command that observes nothing is reduced at once. */
void privileges_plan(unsigned int privileges);

/* Adds what only some runs of a command need. */
void privileges_add(unsigned int privileges);

/* Gives up the capabilities that the plan does not need. Call it once the programs are loaded and
 * a command to run has been forked, and before any thread starts: each has its own. */
void privileges_reduce(void);
