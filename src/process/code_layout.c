#include "process/code_layout.h"

#include <elf.h>

#include "bpf/arch/arch.h"

#define MAX_SEGMENTS 64
#define MAX_SEARCHED_BYTES (64 << 20)

/* Breakpoints and patches change a few pages. */
#define COMPARED_PAGES 16
#define TOLERATED_SHARE 4

struct segments {
	Elf64_Phdr items[MAX_SEGMENTS];
	size_t count;
};

static uint64_t page_start(uint64_t address)
{
	return address - address % (uint64_t)getpagesize();
}

/* What one page of 8-byte entries maps. */
static uint64_t huge_page_bytes(void)
{
	return (uint64_t)getpagesize() / sizeof(uint64_t) * (uint64_t)getpagesize();
}

static bool read_segments(int fd, uint64_t start, struct segments *segments)
{
	Elf64_Ehdr header;

	if (pread(fd, &header, sizeof(header), (off_t)start) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	segments->count = MIN(header.e_phnum, MAX_SEGMENTS);

	size_t size = segments->count * sizeof(Elf64_Phdr);
	return pread(fd, segments->items, size, (off_t)(start + header.e_phoff)) == (ssize_t)size;
}

static bool is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

static bool holds_offset(const Elf64_Phdr *segment, uint64_t offset)
{
	return segment->p_type == PT_LOAD && offset >= page_start(segment->p_offset) &&
	       offset < segment->p_offset + segment->p_filesz;
}

/* 0 if no image starts there. */
static uint64_t code_end_of(int fd, uint64_t start)
{
	struct segments segments;
	uint64_t end = 0;

	if (!read_segments(fd, start, &segments))
		return 0;
	for (const Elf64_Phdr *each = segments.items; each < segments.items + segments.count;
	     each++)
		end = is_code(each) ? MAX(end, start + each->p_offset + each->p_filesz) : end;
	return end;
}

/* Code can only be run in place from an image that starts on a page. */
struct image_place code_layout_find_image(int fd, uint64_t file_offset, bool may_be_inside)
{
	struct image_place outer = { 0, may_be_inside ? code_end_of(fd, 0) : UINT64_MAX };

	for (uint64_t start = page_start(file_offset);
	     file_offset >= outer.code_end && start && file_offset - start <= MAX_SEARCHED_BYTES;
	     start -= (uint64_t)getpagesize()) {
		struct image_place inner = { start, code_end_of(fd, start) };

		if (file_offset < inner.code_end)
			return inner;
	}
	return outer;
}

static bool has_same_bytes(int fd, const struct memory *memory, uint64_t address, uint64_t offset,
			   uint64_t size)
{
	uint64_t pages = MAX(size / PAGE_BYTES, 1);
	size_t part = MIN(size, PAGE_BYTES);
	size_t count = MIN(pages, COMPARED_PAGES);
	size_t different = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t at = pages * i / count * PAGE_BYTES;
		uint8_t in_file[PAGE_BYTES];
		uint8_t in_memory[PAGE_BYTES];

		different += pread(fd, in_file, part, (off_t)(offset + at)) != (ssize_t)part ||
			     !memory_read(memory, address + at, in_memory, part) ||
			     memcmp(in_file, in_memory, part) != 0;
	}
	return different <= count / TOLERATED_SHARE;
}

/* `bias` is what the loader added to the file's addresses. */
static bool is_copy_at(int fd, const struct memory *memory, const struct segments *segments,
		       uint64_t bias, struct mapping_change *mapping)
{
	for (const Elf64_Phdr *each = segments->items; each < segments->items + segments->count;
	     each++) {
		uint64_t start = each->p_vaddr + bias;
		uint64_t end = start + each->p_filesz;
		uint64_t offset = each->p_offset + mapping->start - start;

		if (!is_code(each) || mapping->start < page_start(start) || mapping->start >= end ||
		    mapping->end > roundup(end, huge_page_bytes()) ||
		    !has_same_bytes(fd, memory, mapping->start, offset,
				    MIN(end, mapping->end) - mapping->start))
			continue;
		mapping->file_offset = offset;
		return true;
	}
	return false;
}

/* Segments can share a page of the file, so the origin may be a mapping of any of them. */
bool code_layout_is_copy(int fd, const struct memory *memory, struct mapping_change *mapping)
{
	const struct mapping_origin *origin = &mapping->origin;
	struct segments segments;

	if (!read_segments(fd, 0, &segments))
		return false;
	for (const Elf64_Phdr *each = segments.items; each < segments.items + segments.count;
	     each++) {
		uint64_t address = each->p_vaddr + origin->file_offset - each->p_offset;

		if (holds_offset(each, origin->file_offset) &&
		    is_copy_at(fd, memory, &segments, origin->start - address, mapping))
			return true;
	}
	return false;
}
