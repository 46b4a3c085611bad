#pragma once

#include <sys/types.h>

#include "base/vector.h"

enum process_event_type {
	EVENT_FORK,
	EVENT_EXEC_BEGIN, /* the old program is gone; the new one's mappings follow */
	EVENT_EXEC_END,
	EVENT_EXIT,
	EVENT_CANDIDATE, /* a process in the scope, not observed, may match the pattern now */
	EVENT_FORKED_CANDIDATE, /* the same, with the command line of a parent that does not */
	EVENT_MAP,              /* executable memory was mapped; unmapping leaves no event */
	EVENT_LOST,             /* some events are missing */
};

struct mapping_event {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	dev_t device;
	ino_t inode; /* 0 without a file */
	const char *path;
};

struct process_event {
	enum process_event_type type;
	uint64_t time;
	pid_t pid;
	pid_t tid;                    /* EVENT_MAP */
	uint64_t space;               /* EVENT_FORK, EVENT_EXEC_END, EVENT_EXIT */
	uint64_t parent_space;        /* EVENT_FORK */
	struct mapping_event mapping; /* EVENT_MAP */
};

/* Puts events from several sources into time order, so that each sample is read against the
 * mappings of its own moment. A zeroed timeline is empty. */
struct timeline {
	VECTOR(struct timeline_entry) entries;
	size_t next;
	uint64_t added;
	bool needs_sorting;
	bool lost_some;
};

/* Copies the event and its path. Without memory it delivers EVENT_LOST in its place. */
void timeline_add(struct timeline *timeline, const struct process_event *event);

/* Delivers, oldest first, the events up to `time`. `deliver` must not add any. */
void timeline_advance(struct timeline *timeline, uint64_t time,
		      void (*deliver)(void *context, const struct process_event *event),
		      void *context);

void timeline_clear(struct timeline *timeline);
