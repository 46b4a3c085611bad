#pragma once

/* The head of an ELF file is its first page, which has its program headers and mostly its build
 * id. */

#include <elf.h>

#include "base/util.h"
#include "bpf/arch/arch.h"

#define MAX_SHOWN_ID_BYTES 32

struct elf_head {
	uint8_t bytes[PAGE_BYTES];
};

bool elf_head_is_valid(const struct elf_head *head);

/* False past the last that the head has. */
bool elf_head_segment(const struct elf_head *head, size_t index, Elf64_Phdr *segment);

/* In hex; empty if the head has none. */
void elf_head_build_id(const struct elf_head *head, char text[2 * MAX_SHOWN_ID_BYTES + 1]);

/* Whether a mapping of the file is its code. `distance` is from the mapping of the head. */
bool elf_head_has_code_at(const struct elf_head *head, uint64_t distance, uint64_t file_offset);
