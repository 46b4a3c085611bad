#pragma once

/* The change queue puts forks, execs, exits and new mappings from several sources into time order,
 * so that each sample is read against the mappings of its own moment. */

#include <sys/types.h>

#include "base/vector.h"

enum process_change_type {
	CHANGE_FORK,
	CHANGE_EXEC_BEGIN, /* the old program is gone; the new one's mappings follow */
	CHANGE_EXEC_END,
	CHANGE_EXIT,
	CHANGE_CANDIDATE, /* a process in the scope, not observed, may match the pattern now */
	CHANGE_FORKED_CANDIDATE, /* the same, with the command line of a parent that does not */
	CHANGE_MAP,              /* executable memory was mapped; unmapping leaves no change */
	CHANGE_LOST,             /* some changes from this time on are missing */
};

/* A mapping of the same file, beside or under one that may hold a copy of its code. */
struct mapping_origin {
	uint64_t start;
	uint64_t end; /* 0 if there is none */
	uint64_t file_offset;
};

struct mapping_change {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	dev_t device;
	ino_t inode; /* 0 without a file */
	const char *path;
	struct mapping_origin origin; /* if set, the memory is not the file's, but may equal it */
};

/* Huge pages come from a file that has no name, or no longer has one. */
static inline bool mapping_is_anonymous(const struct mapping_change *mapping)
{
	return mapping->inode ? starts_with(mapping->path, "/anon_hugepage") ||
					strstr(mapping->path, "/libhugetlbfs.tmp.")
			      : !equals(mapping->path, "[vdso]");
}

/* Says that `mapping` may hold a copy of the code of the file that `origin` maps. */
static inline void mapping_set_origin(struct mapping_change *mapping,
				      const struct mapping_change *origin)
{
	mapping->origin =
		(struct mapping_origin){ origin->start, origin->end, origin->file_offset };
	mapping->device = origin->device;
	mapping->inode = origin->inode;
	mapping->path = origin->path;
}

struct process_change {
	enum process_change_type type;
	uint64_t time;
	pid_t pid;
	pid_t tid;                     /* CHANGE_MAP */
	uint64_t space;                /* CHANGE_FORK, CHANGE_EXEC_END, CHANGE_EXIT */
	uint64_t parent_space;         /* CHANGE_FORK */
	bool is_from_scan;             /* CHANGE_MAP: the mapping is not new */
	uint64_t maps_lost_until;      /* CHANGE_LOST; 0 if no mapping is among them */
	struct mapping_change mapping; /* CHANGE_MAP */
};

/* A zeroed queue is empty. */
struct change_queue {
	VECTOR(struct change_queue_entry) entries;
	size_t next;
	uint64_t added;
	bool needs_sorting;
	bool lost_some;
};

/* Copies the change and its path. Without memory it delivers CHANGE_LOST in its place. */
void change_queue_add(struct change_queue *changes, const struct process_change *change);

/* Of the changes that have yet to be delivered. */
static inline size_t change_queue_count(const struct change_queue *changes)
{
	return changes->entries.count - changes->next;
}

/* Delivers, oldest first, the changes up to `time`. `deliver` must not add any. */
void change_queue_advance(struct change_queue *changes, uint64_t time,
			  void (*deliver)(void *context, const struct process_change *change),
			  void *context);

void change_queue_clear(struct change_queue *changes);
