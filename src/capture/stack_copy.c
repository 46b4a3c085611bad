#include "capture/stack_copy.h"

#include "bpf/arch/arch.h"

const uint8_t *stack_absent_pages(const uint8_t *bitmap, size_t size)
{
	for (size_t i = 0; bitmap && i < size; i++) {
		if (bitmap[i])
			return bitmap;
	}
	return NULL;
}

static bool is_absent(const struct stack_segment *segment, uint64_t address)
{
	/* Around a wild stack pointer, the segment can wrap past address 0. */
	uint64_t page = (address - segment->start + segment->start % PAGE_BYTES) / PAGE_BYTES;

	return segment->absent_pages && (segment->absent_pages[page / 8] >> page % 8 & 1);
}

enum cause stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(copy->segments); i++) {
		const struct stack_segment *segment = &copy->segments[i];
		uint64_t offset = address - segment->start;

		if (offset >= segment->size || segment->size - offset < sizeof(*value))
			continue;
		if (is_absent(segment, address) || is_absent(segment, address + sizeof(*value) - 1))
			return CAUSE_STACK_UNREADABLE;
		memcpy(value, segment->bytes + offset, sizeof(*value));
		return CAUSE_NONE;
	}
	return CAUSE_STACK_LIMIT;
}
