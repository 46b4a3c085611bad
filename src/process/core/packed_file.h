#pragma once

/* A packed file is a compressed one that can be read at any position, with no copy on disk and in
 * bounded memory. The stream is decoded from its start once. On the way the decoder's state is
 * saved at intervals, as bookmarks, and a later read resumes from the last one before it. */

#include "process/core/decoder.h"

struct packed_file;

/* `fd` stays the caller's, and must outlive the result. NULL without memory. */
struct packed_file *packed_file_new(int fd, const struct decoder *decoder);

/* Accepts NULL. */
void packed_file_free(struct packed_file *file);

/* False unless all of the bytes are there. */
bool packed_file_read(struct packed_file *file, uint64_t offset, void *buffer, size_t size);

/* The size of the contents, or `limit` if they are larger. */
uint64_t packed_file_measure(struct packed_file *file, uint64_t limit);

/* Whether the decoder has met a flaw so far. A stream that only stops early has none. */
bool packed_file_is_damaged(const struct packed_file *file);

/* Whether decoding has stopped because it would take too much memory. */
bool packed_file_has_too_large_window(const struct packed_file *file);
