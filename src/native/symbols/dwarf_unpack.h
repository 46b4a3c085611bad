#pragma once

/* This module puts DWARF sections into ELF files for libdw, and unpacks those that are compressed.
 * libelf could unpack them in place, but is slower, and reads zstd only from elfutils 0.189 on. */

#include <gelf.h>

#include "base/cursor.h"

#define MAX_DWARF_BYTES (2ULL << 30)

struct named_section {
	Elf_Scn *section; /* NULL if the file has none of this kind */
	const char *name;
	uint64_t full_size; /* once unpacked; UINT64_MAX if that cannot be believed */
	bool is_packed;     /* by SHF_COMPRESSED */
};

struct named_section dwarf_measure_section(Elf_Scn *section, const char *name);

/* Fills `full_size` bytes. False if the section is damaged. */
bool dwarf_unpack_section(const struct named_section *source, char *bytes);

/* Builds an ELF file of just these sections, unpacked, each under its index plus 1. NULL if one is
 * damaged or memory runs out. The caller frees the result. */
char *dwarf_unpack(Elf *elf, const struct named_section *sections, size_t count, size_t *size);

/* An ELF file whose sections are these bytes, which are not copied. NULL without memory. The caller
 * frees `*headers` in any case, after the result. */
Elf *dwarf_elf_over(const char *const *names, const struct cursor *contents, size_t count,
		    char **headers);
