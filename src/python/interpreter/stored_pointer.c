#include "python/interpreter/stored_pointer.h"

#include "native/arch.h"

uint64_t python_stored_pointer(const struct image *image, uint64_t address)
{
	uint64_t pointer;
	GElf_Rela entry;

	if (!image_read(image, address, &pointer, sizeof(pointer)))
		return 0;
	if (pointer)
		return pointer;

	/* Some linkers write the value only into the relocation. */
	Elf_Scn *section = image_section(image, ".rela.dyn", NULL);
	Elf_Data *entries = section ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
		if (entry.r_offset == address && GELF_R_TYPE(entry.r_info) == RELOCATION_RELATIVE)
			return (uint64_t)entry.r_addend;
	}
	return 0;
}
