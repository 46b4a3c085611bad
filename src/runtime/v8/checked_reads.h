#pragma once

/* Reads of memory that may change meanwhile. They are noted, and made again at the end: if all give
 * the same bytes, no collection has moved or freed an object from under them. */

#include "base/vector.h"
#include "process/page_cache.h"

struct noted_read {
	uint64_t address;
	size_t size;
};

struct checked_reads {
	struct memory memory; /* to read through */
	struct memory cached;
	VECTOR(struct noted_read) reads;
	VECTOR(uint8_t) bytes;
	bool has_failed;
	struct page_cache cache;
};

/* NULL without memory. */
struct checked_reads *checked_reads_new(struct memory source);

/* Forgets the reads so far, such as those that only probed. */
void checked_reads_begin(struct checked_reads *reads);

/* Whether every read since then succeeded, and gives the same now. Later reads see the memory as it
 * is now. */
bool checked_reads_hold(struct checked_reads *reads);

/* Accepts NULL. */
void checked_reads_free(struct checked_reads *reads);
