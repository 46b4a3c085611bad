#pragma once

/* Reads a source file that a target names, but only if the path still leads to what it led to when
 * the target started. A file's time of change cannot be set back, so it shows any edit, copy or
 * rename; the links and folders on the way show a deploy that swaps a whole tree.
 * A path may lead into a zip archive.
 *
 * A target can block all of this, so it belongs in a job. */

#include "base/frame.h"
#include "process/identity.h"

#define MAX_SOURCE_BYTES (16 << 20)

/* A target's view of its files. */
struct source_view {
	int root_fd;
	struct identity identity;
	uint64_t started_at;  /* in nanoseconds since the Unix epoch */
	bool may_be_copy;     /* of the target's tree, so only the file's time of writing counts */
	bool keeps_extension; /* links may not lead to a file of another kind */
};

enum source_state {
	SOURCE_ABSENT, /* or not the target's to read */
	SOURCE_CHANGED,
	SOURCE_TOO_COSTLY,
	SOURCE_READ,
};

/* `built` is NULL, or the file that was compiled from the source, which must not be the older of
 * the two. With SOURCE_READ, `*bytes` is for the caller to free, and ends with a NUL. */
enum source_state source_file_read(const struct source_view *view, const char *path,
				   const char *built, char **bytes, size_t *size);

/* A Java frame's file is no path on a disk. And what Node runs is often not what its file holds, as
 * when a loader compiles it first, with nothing in the frame to tell that by. */
static inline bool source_may_be_shown(const struct frame *frame)
{
	return frame->kind != FRAME_JAVA && frame->kind != FRAME_JAVASCRIPT;
}
