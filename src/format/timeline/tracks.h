#pragma once

/* Tracks lay a profile out as nested slices, one track for each thread, for the formats that show
 * time from left to right. The profile's spans come first. Whatever they do not cover follows,
 * sorted by stack, inside a slice that says so. A task is the outermost slice of a stack, and a
 * state the innermost.
 *
 * All texts are JSON strings, with their quotes. */

#include "profile/frames.h"

/* A function, whichever of its lines is running. */
struct slice_name {
	const char *name;
	const char *file; /* or else the library; NULL if neither is known */
	uint32_t first_line;
	uint32_t kind; /* an enum frame_kind */
};

struct track_piece {
	int64_t start;
	int64_t length;
	const uint32_t *names; /* outermost first */
	size_t depth;
};

struct track {
	int64_t pid; /* these two are 0 if unknown */
	int64_t tid;
	const char *process;
	const char *thread;
	const char *title; /* has all four */
	int64_t end;
	VECTOR(struct track_piece) pieces;
};

struct tracks {
	const char *title;
	const char *unit;       /* of starts and lengths; not quoted */
	struct table by_thread; /* of struct track */
	struct pool names;      /* of struct slice_name */
	struct pool texts;
	struct pool sequences;
};

/* Refuses a profile with negative values. */
MUST_USE struct error *tracks_init(struct tracks *tracks, const struct profile *profile);

void tracks_clear(struct tracks *tracks);

struct slice_edge {
	bool opens;
	uint32_t name; /* its number in `names` */
	int64_t at;
};

/* Opens and closes a track's slices, in order and properly nested. None is empty. */
void track_visit(const struct track *track,
		 void (*visit)(void *context, const struct slice_edge *edge), void *context);
