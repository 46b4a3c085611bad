#include "process/core/elf_head.h"

#include <stdio.h>

#include "base/cursor.h"

#define NOTE_ALIGNMENT 4

bool elf_head_is_valid(const struct elf_head *head)
{
	return memcmp(head->bytes, ELFMAG, SELFMAG) == 0;
}

bool elf_head_segment(const struct elf_head *head, size_t index, Elf64_Phdr *segment)
{
	Elf64_Ehdr header;

	memcpy(&header, head->bytes, sizeof(header));
	if (!elf_head_is_valid(head) || index >= header.e_phnum || header.e_phoff > PAGE_BYTES ||
	    (index + 1) * sizeof(*segment) > PAGE_BYTES - header.e_phoff)
		return false;
	memcpy(segment, head->bytes + header.e_phoff + index * sizeof(*segment), sizeof(*segment));
	return true;
}

static struct cursor find_id(struct cursor notes)
{
	while (cursor_has_more(&notes)) {
		size_t name_size = cursor_unsigned(&notes, sizeof(uint32_t));
		size_t size = cursor_unsigned(&notes, sizeof(uint32_t));
		uint64_t type = cursor_unsigned(&notes, sizeof(uint32_t));
		const uint8_t *name = cursor_take(&notes, roundup(name_size, NOTE_ALIGNMENT));
		const uint8_t *contents = cursor_take(&notes, roundup(size, NOTE_ALIGNMENT));

		if (name && contents && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return cursor_over(contents, size);
	}
	return cursor_over(NULL, 0);
}

void elf_head_build_id(const struct elf_head *head, char text[2 * MAX_SHOWN_ID_BYTES + 1])
{
	struct cursor id = { 0 };
	Elf64_Phdr segment;

	for (size_t i = 0; !id.size && elf_head_segment(head, i, &segment); i++) {
		if (segment.p_type == PT_NOTE && segment.p_offset < PAGE_BYTES)
			id = find_id(
				cursor_over(head->bytes + segment.p_offset,
					    MIN(segment.p_filesz, PAGE_BYTES - segment.p_offset)));
	}
	*text = '\0';
	for (size_t i = 0; i < MIN(id.size, MAX_SHOWN_ID_BYTES); i++)
		snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
}

/* Segments can share a page of the file, but each has its own distance from offset to address. */
bool elf_head_has_code_at(const struct elf_head *head, uint64_t distance, uint64_t file_offset)
{
	uint64_t base = UINT64_MAX;
	Elf64_Phdr segment;

	for (size_t i = 0; elf_head_segment(head, i, &segment); i++) {
		uint64_t shift = segment.p_vaddr - segment.p_offset;

		if (segment.p_type != PT_LOAD)
			continue;
		base = base == UINT64_MAX ? shift : base;
		if (segment.p_flags & PF_X && base + distance - file_offset == shift &&
		    file_offset + PAGE_BYTES > segment.p_offset &&
		    file_offset < segment.p_offset + segment.p_filesz)
			return true;
	}
	return false;
}
