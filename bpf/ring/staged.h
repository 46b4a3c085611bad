#pragma once

/* Without dynamic pointers, room in the ring can be reserved only for a constant size. So a record
 * is put together in a buffer. One that outgrows it goes in pieces, which user space joins, so the
 * limits on a stack are the same as on any kernel. */

#include "bpf/kernel.h"

#define COPY_SLACK_BYTES 0
#define PAGES_PER_BATCH 8

enum part_source {
	FROM_SCRATCH,
	FROM_TARGET,
	FROM_STACK, /* whose pages may be absent */
};

enum staging_step {
	STAGING_ON,
	STAGING_DONE,
	STAGING_FAILED,
};

struct copy {
	struct staging *staging;
	__u32 slot;
};

static __always_inline bool begin_copy(struct copy *copy, __u32 slot, __u32 size)
{
	struct staging *staging = bpf_map_lookup_elem(&stagings, &slot);

	/* The first pieces of a record that cannot fit would only take the room of others. */
	if (!staging || bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) + size > settings.ring_bytes)
		return false;
	*copy = (struct copy){ staging, slot };
	staging->piece = (struct piece_record){ RECORD_PIECE, slot, 0, size };
	staging->part_count = staging->current_part = staging->current_page = staging->used = 0;
	return true;
}

static __always_inline void add_part(struct copy *copy, enum part_source source, __u64 address,
				     __u32 size)
{
	__u64 place = copy->staging->part_count++;

	PY_PIN(place);
	if (place < MAX_STAGED_PARTS)
		copy->staging->parts[place] =
			(struct staged_part){ address, size, PADDED(size) - size, source };
}

/* The bytes are read in finish_copy(). */
static __always_inline void copy_from_scratch(struct copy *copy, void *bytes, __u64 size,
					      __u64 capacity)
{
	add_part(copy, FROM_SCRATCH, (__u64)bytes, size);
}

static __always_inline void copy_from_target(struct copy *copy, __u64 address, __u32 size)
{
	add_part(copy, FROM_TARGET, address, size);
}

static __always_inline void copy_extent(struct copy *copy, const struct stack_extent *extent)
{
	add_part(copy, FROM_STACK, extent->start, extent->size);
	add_part(copy, FROM_SCRATCH, (__u64)copy->staging->absent_pages,
		 stack_extent_bitmap_bytes(extent));
}

static __always_inline bool read_part(struct staging *staging, const struct staged_part *part,
				      void *room, __u64 size)
{
	if (part->source == FROM_SCRATCH)
		return !bpf_probe_read_kernel(room, size, (void *)part->address);

	bool is_absent = bpf_probe_read_user(room, size, (void *)untagged(part->address)) != 0;
	if (part->source == FROM_TARGET)
		return !is_absent;

	__u64 page = staging->current_page++;
	__u64 place = page / 8;
	PY_PIN(place);
	if (place >= sizeof(staging->absent_pages))
		return false;
	note_page(&staging->absent_pages[place], page, is_absent);
	return true;
}

static __always_inline bool send_piece(struct staging *staging, bool is_news)
{
	__u64 size = staging->used;

	PY_PIN(size);
	if (size > sizeof(staging->bytes) ||
	    bpf_ringbuf_output(&samples, &staging->piece, sizeof(staging->piece) + size,
			       wakeup_flags(size, is_news)))
		return false;
	staging->piece.offset += size;
	staging->used = 0;
	return true;
}

/* Copies up to the end of a page, and sends the buffer if it is full or the record is whole. */
static __always_inline enum staging_step stage_page(struct staging *staging, bool is_news)
{
	__u64 place = staging->current_part;
	__u64 used = staging->used;
	PY_PIN(place);
	PY_PIN(used);
	if (place >= MAX_STAGED_PARTS || used >= PIECE_BYTES)
		return STAGING_FAILED;

	struct staged_part *part = &staging->parts[place];
	__u64 size = PAGE_BYTES - part->address % PAGE_BYTES;
	if (size > part->size)
		size = part->size;
	PY_PIN(size);
	if (size > PAGE_BYTES || (size && !read_part(staging, part, staging->bytes + used, size)))
		return STAGING_FAILED;
	part->address += size;
	part->size -= size;
	staging->used += size;
	if (!part->size) {
		staging->used += part->padding;
		staging->current_part++;
		staging->current_page = 0;
	}

	if (staging->piece.offset + staging->used == staging->piece.whole_size)
		return send_piece(staging, is_news) ? STAGING_DONE : STAGING_FAILED;
	return staging->used < PIECE_BYTES || send_piece(staging, false) ? STAGING_ON
									 : STAGING_FAILED;
}

/* The verifier's time grows with the square of a loop's rounds, so two short loops are nested. A
 * call for each page is not possible: the walker has used up the depth of calls. */
__noinline int stage_batch(__u32 slot, __u32 is_news)
{
	struct staging *staging = bpf_map_lookup_elem(&stagings, &slot);
	int step = staging ? STAGING_ON : STAGING_FAILED;

#pragma nounroll
	for (int i = 0; i < PAGES_PER_BATCH && step == STAGING_ON; i++)
		step = stage_page(staging, is_news);
	return step;
}

/* `max_size` must be a constant to the verifier, which goes through every round. */
static __always_inline bool finish_copy(struct copy *copy, __u32 size, __u32 max_size, bool is_news)
{
	__u32 rounds = (max_size / PAGE_BYTES + 2 * MAX_STAGED_PARTS) / PAGES_PER_BATCH + 1;
	int step = STAGING_ON;

#pragma nounroll
	for (__u32 round = 0; round < rounds && step == STAGING_ON; round++)
		step = stage_batch(copy->slot, is_news);
	return step == STAGING_DONE;
}
