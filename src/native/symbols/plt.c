#include "native/symbols/plt.h"

#include "native/arch.h"
#include "native/symbols/plt_stub.h"

#define MAX_RELOCATIONS (1 << 23)
#define RELOCATIONS_PER_READ 1024

static bool binds_slot(uint32_t type)
{
	return type == RELOCATION_JUMP_SLOT || type == RELOCATION_GLOBAL;
}

static bool find_slot(const struct image *image, uint64_t address, uint64_t *slot)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (image_section(image, sections[i], &header) &&
		    address - header.sh_addr < header.sh_size)
			return plt_stub_slot(image, &header, address, slot);
	}
	return false;
}

static void index_slots(struct plt *plt, const struct image *image, const char *section)
{
	Elf64_Rela entries[RELOCATIONS_PER_READ];
	GElf_Shdr header;

	if (!image_section(image, section, &header))
		return;

	size_t total = MIN(header.sh_size / sizeof(*entries), MAX_RELOCATIONS);
	for (size_t first = 0; first < total; first += RELOCATIONS_PER_READ) {
		size_t count = MIN(RELOCATIONS_PER_READ, total - first);

		if (!image_read_file(image, header.sh_offset + first * sizeof(*entries), entries,
				     count * sizeof(*entries)))
			return;
		for (const Elf64_Rela *entry = entries; entry < entries + count; entry++) {
			if (binds_slot(ELF64_R_TYPE(entry->r_info)) &&
			    !range_index_add(&plt->slots, entry->r_offset, 1,
					     ELF64_R_SYM(entry->r_info)))
				return;
		}
	}
}

char *plt_target_at(struct plt *plt, struct symbol_table *dynamic_symbols, uint64_t address)
{
	const struct image *image = dynamic_symbols->image;
	uint64_t slot;

	if (dynamic_symbols->entry_count == 0 || !image_is_native(image) ||
	    !find_slot(image, address, &slot))
		return NULL;
	if (!plt->is_indexed) {
		plt->is_indexed = true;
		index_slots(plt, image, ".rela.plt");
		index_slots(plt, image, ".rela.dyn");
	}

	const struct range *found = range_index_lowest(&plt->slots, slot);
	return found ? symbol_table_name_of(dynamic_symbols, found->value) : NULL;
}

void plt_clear(struct plt *plt)
{
	range_index_clear(&plt->slots);
	plt->is_indexed = false;
}
