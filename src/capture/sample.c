#include "capture/sample.h"

#include "base/cursor.h"

#define CACHE_LINE_BYTES 64
#define PREFETCHED_BYTES 8192

/* Another CPU wrote the record. An unwinder would wait for its lines one by one. */
static void prefetch(const char *record, size_t size)
{
	for (size_t at = 0; at < MIN(size, PREFETCHED_BYTES); at += CACHE_LINE_BYTES)
		__builtin_prefetch(record + at);
}

bool sample_parse(const void *record, size_t size, struct sample *sample)
{
	struct cursor cursor = cursor_over(record, size);
	const struct sample_record *head = (const void *)cursor_take(&cursor, sizeof(*head));

	if (!head)
		return false;
	prefetch(record, size);
	sample->head = head;
	sample->event =
		head->event_bytes ? (const void *)cursor_take(&cursor, head->event_bytes) : NULL;
	if (sample->event && head->event_bytes < offsetof(struct event_detail, signal))
		return false;
	sample->notes = cursor_take(&cursor, sample->event ? sample->event->notes_bytes : 0);
	sample->kernel_addresses =
		(const void *)cursor_take(&cursor, head->kernel_count * sizeof(uint64_t));
	sample->user_addresses =
		(const void *)cursor_take(&cursor, head->user_count * sizeof(uint64_t));
	sample->python_frames = (const void *)cursor_take(
		&cursor, head->python.frame_count * sizeof(struct managed_frame));
	sample->task = (const void *)cursor_take(
		&cursor, head->python.has_task ? sizeof(struct py_task) : 0);
	sample->values = (const void *)cursor_take(&cursor, head->python.value_count *
								    sizeof(struct py_value));
	sample->v8_frames =
		(const void *)cursor_take(&cursor, head->v8.frame_count * sizeof(struct v8_frame));
	sample->roll =
		(const void *)cursor_take(&cursor, PADDED(head->roll.count * sizeof(uint32_t)));

	sample->stack.go = &head->go;
	for (size_t i = 0; i < ARRAY_SIZE(head->extents); i++) {
		const struct stack_extent *extent = &head->extents[i];
		struct stack_segment *segment = &sample->stack.segments[i];
		size_t bitmap_bytes = stack_extent_bitmap_bytes(extent);
		size_t written_bytes = (stack_extent_pages(extent) + 7) / 8; /* the rest is stale */

		segment->start = extent->start;
		segment->size = extent->size;
		segment->bytes = cursor_take(&cursor, PADDED(extent->size));
		segment->absent_pages =
			stack_absent_pages(cursor_take(&cursor, bitmap_bytes), written_bytes);
	}
	return !cursor.failed;
}

size_t sample_size(const struct sample *sample)
{
	size_t last = ARRAY_SIZE(sample->stack.segments) - 1;
	const struct stack_segment *segment = &sample->stack.segments[last];

	if (!segment->bytes)
		return 0;
	return (size_t)(segment->bytes - (const uint8_t *)sample->head) + PADDED(segment->size) +
	       stack_extent_bitmap_bytes(&sample->head->extents[last]);
}

bool code_copy_parse(const void *record, size_t size, struct code_copy *code)
{
	struct cursor cursor = cursor_over(record, size);

	code->head = (const void *)cursor_take(&cursor, sizeof(*code->head));
	for (size_t part = 0; code->head && part < PY_PART_COUNT; part++)
		code->parts[part] = cursor_take(&cursor, PADDED(code->head->code.parts[part].size));
	return !cursor.failed;
}
