#pragma once

/* This module unpacks compressed DWARF sections for libdw. libelf could unpack them in place, but
 * is slower, and reads zstd only from elfutils 0.189 on. */

#include <gelf.h>

#include "base/util.h"

struct named_section {
	Elf_Scn *section; /* NULL if the file has none of this kind */
	const char *name;
	uint64_t full_size; /* once unpacked */
	bool is_packed;     /* by SHF_COMPRESSED */
};

/* Builds an ELF file of just these sections, unpacked, each under its index plus 1. NULL if one is
 * damaged or memory runs out. The caller frees the result. */
char *dwarf_unpack(Elf *elf, const struct named_section *sections, size_t count, size_t *size);
