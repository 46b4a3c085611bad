#pragma once

/* The emitter writes records into the sample ring. The target's bytes go there directly, without a
 * buffer in between. */

#include "bpf/clock.h"

/* The verifier grants access to the ring only in slices of a constant size, so a record has this
 * much room after its last byte. */
#define SLICE_SLACK_BYTES PAGE_BYTES

#define MAX_COPY_PAGES (MAX_STACK_BYTES / PAGE_BYTES + 1)

struct copy {
	struct bpf_dynptr record;
	__u64 offset;        /* where the next bytes go */
	__u64 bitmap_offset; /* where absent pages are noted; 0 if none may be */
	__u64 start;
	__u64 end;
	__u64 failed;
};

/* One absent page would fail a longer read as a whole. All is worked out from the index, since the
 * verifier finishes with a loop only once a round changes nothing. */
static long copy_page(__u32 index, struct copy *copy)
{
	__u64 page = (copy->start / PAGE_BYTES + index) * PAGE_BYTES;
	__u64 from = index ? page : copy->start;
	bool is_last = copy->end - page <= PAGE_BYTES;
	__u64 size = (is_last ? copy->end : page + PAGE_BYTES) - from;
	void *slice =
		bpf_dynptr_data(&copy->record, copy->offset + (from - copy->start), PAGE_BYTES);

	PY_PIN(size);
	if (!slice || size > PAGE_BYTES) {
		copy->failed = true;
		return 1;
	}

	bool is_absent = bpf_probe_read_user(slice, size, (void *)from) != 0;
	__u8 *bits = copy->bitmap_offset
			     ? bpf_dynptr_data(&copy->record, copy->bitmap_offset + index / 8, 1)
			     : NULL;
	if (bits)
		*bits = (index % 8 ? *bits : 0) | is_absent << index % 8;
	else if (is_absent)
		copy->failed = true;
	return is_last;
}

static __always_inline void copy_from_target(struct copy *copy, __u64 address, __u32 size)
{
	copy->start = address;
	copy->end = address + size;
	if (size)
		bpf_loop(MAX_COPY_PAGES, copy_page, copy, 0);
	copy->offset += PADDED(size);
}

static __always_inline void copy_from_scratch(struct copy *copy, void *bytes, __u64 size,
					      __u64 capacity)
{
	PY_PIN(size);
	if (size > capacity || bpf_dynptr_write(&copy->record, copy->offset, bytes, size, 0))
		copy->failed = true;
	copy->offset += size;
}

/* Waking user space costs the target more than a sample does, so it mostly comes by a timer. */
static __always_inline bool finish_record(struct copy *copy, __u32 size, bool is_news)
{
	__u64 waiting = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
	__u64 step = settings.ring_bytes / 8; /* a power of two */
	bool wakes = is_news || (waiting & (step - 1)) + size >= step;
	__u64 flags = wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	if (copy->failed) {
		bpf_ringbuf_discard_dynptr(&copy->record, flags);
		return false;
	}
	bpf_ringbuf_submit_dynptr(&copy->record, flags);
	return true;
}

/* Sends `walk->code` with its parts. */
__noinline int emit_code(struct py_walk *walk)
{
	struct copy copy = {};

	if (!walk)
		return false;

	__u64 head[] = { RECORD_CODE, now_ns(), walk->space };
	__u32 size = sizeof(struct code_record) + SLICE_SLACK_BYTES;
	for (int part = 0; part < PY_PART_COUNT; part++)
		size += PADDED(walk->code.parts[part].size);

	copy.failed = bpf_ringbuf_reserve_dynptr(&samples, size, 0, &copy.record) != 0;
	copy_from_scratch(&copy, head, sizeof(head), sizeof(head));
	copy_from_scratch(&copy, &walk->code, sizeof(walk->code), sizeof(walk->code));
	for (int part = 0; part < PY_PART_COUNT; part++)
		copy_from_target(&copy, walk->code.parts[part].address,
				 walk->code.parts[part].size);
	return finish_record(&copy, size, false);
}

static __always_inline __u32 extent_record_bytes(const struct stack_extent *extent)
{
	return stack_extent_bitmap_bytes(extent) + PADDED(extent->size);
}

/* Under pressure the stack bytes go first: the rest of a sample is small and still says much. */
static __always_inline __u32 fit_stack_bytes(struct sample_record *record)
{
	__u32 size =
		extent_record_bytes(&record->extents[0]) + extent_record_bytes(&record->extents[1]);

	if (!size)
		return 0;
	if (bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) + size <= settings.ring_bytes / 4 * 3)
		return size + SLICE_SLACK_BYTES;
	record->user_state = USER_STACK_DROPPED;
	__builtin_memset(record->extents, 0, sizeof(record->extents));
	return 0;
}

static __always_inline void copy_event_detail(struct copy *copy, const struct scratch *scratch)
{
	__u32 slot = scratch->walk.slot;
	struct event_detail *detail =
		scratch->record.event_bytes ? bpf_map_lookup_elem(&event_details, &slot) : NULL;

	if (detail)
		copy_from_scratch(copy, detail, scratch->record.event_bytes, sizeof(*detail));
}

__noinline int emit_sample(struct scratch *scratch)
{
	struct copy copy = {};

	if (!scratch)
		return false;

	struct sample_record *record = &scratch->record;
	void *frames = python_frames_of(&scratch->walk);
	if (!frames)
		return false;

	__u64 kernel_bytes = record->kernel_count * sizeof(__u64);
	__u64 user_bytes = record->user_count * sizeof(__u64);
	__u64 python_bytes = record->python.frame_count * sizeof(struct managed_frame);
	__u64 task_bytes = record->python.has_task ? sizeof(struct py_task) : 0;
	__u32 size = sizeof(*record) + record->event_bytes + kernel_bytes + user_bytes +
		     python_bytes + task_bytes + fit_stack_bytes(record);

	copy.failed = bpf_ringbuf_reserve_dynptr(&samples, size, 0, &copy.record) != 0;
	copy_from_scratch(&copy, record, sizeof(*record), sizeof(*record));
	copy_event_detail(&copy, scratch);
	copy_from_scratch(&copy, scratch->kernel_addresses, kernel_bytes,
			  sizeof(scratch->kernel_addresses));
	copy_from_scratch(&copy, scratch->user_addresses, user_bytes,
			  sizeof(scratch->user_addresses));
	copy_from_scratch(&copy, frames, python_bytes,
			  settings.max_python_frames * sizeof(struct managed_frame));
	if (task_bytes)
		copy_from_scratch(&copy, &scratch->task_search.task, task_bytes,
				  sizeof(struct py_task));
	for (int i = 0; i < 2; i++) {
		copy.bitmap_offset = copy.offset;
		copy.offset += stack_extent_bitmap_bytes(&record->extents[i]);
		copy_from_target(&copy, record->extents[i].start, record->extents[i].size);
	}
	return finish_record(&copy, size, scratch->is_news);
}
