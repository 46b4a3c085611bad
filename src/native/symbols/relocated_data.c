#include "native/symbols/relocated_data.h"

#include "native/arch.h"

#define WORD sizeof(uint64_t)
#define MAX_WORDS ((64 << 20) / WORD)
#define MAX_SEGMENTS 8
#define RELOCATIONS_PER_READ 1024

uint64_t *relocated_data_at(const struct relocated_data *data, uint64_t address, size_t count)
{
	vector_for_each(segment, &data->segments) {
		uint64_t index = (address - segment->address) / WORD;

		if (address % WORD == 0 && index < segment->word_count &&
		    count <= segment->word_count - index)
			return data->words.items + segment->first_word + index;
	}
	return NULL;
}

static bool add_segment(struct relocated_data *data, const struct image *image,
			const GElf_Phdr *header)
{
	uint64_t skipped = MIN(-header->p_vaddr % WORD, header->p_filesz);
	struct data_segment segment = { header->p_vaddr + skipped, data->words.count,
					(header->p_filesz - skipped) / WORD };

	if (!segment.word_count)
		return true;
	if (data->segments.count == MAX_SEGMENTS ||
	    segment.word_count > MAX_WORDS - segment.first_word ||
	    !vector_reserve(&data->words, segment.first_word + segment.word_count) ||
	    !image_read_file(image, header->p_offset + skipped,
			     data->words.items + segment.first_word, segment.word_count * WORD))
		return false;
	data->words.count += segment.word_count;
	return vector_push(&data->segments, segment);
}

static uint64_t target_of(const struct symbol_table *symbols, const Elf64_Rela *relocation)
{
	uint64_t number = ELF64_R_SYM(relocation->r_info);
	Elf64_Sym symbol;

	/* Any other kind without a symbol names a function that chooses the real one. */
	if (!number)
		return ELF64_R_TYPE(relocation->r_info) == RELOCATION_RELATIVE
			       ? (uint64_t)relocation->r_addend
			       : DATA_FOREIGN;
	if (number >= symbols->entry_count ||
	    !image_read_file(symbols->image, symbols->entries_offset + number * sizeof(symbol),
			     &symbol, sizeof(symbol)) ||
	    symbol.st_shndx == SHN_UNDEF)
		return DATA_FOREIGN;
	return symbol.st_value + (uint64_t)relocation->r_addend;
}

/* Packed relocations (RELR) need no work: their words already hold the address. */
static bool relocate(struct relocated_data *data, const struct symbol_table *symbols)
{
	Elf64_Rela entries[RELOCATIONS_PER_READ];
	GElf_Shdr header;

	if (!image_section(symbols->image, ".rela.dyn", &header))
		return true;

	size_t total = header.sh_size / sizeof(*entries);
	for (size_t first = 0; first < total; first += RELOCATIONS_PER_READ) {
		size_t count = MIN(RELOCATIONS_PER_READ, total - first);

		if (total > MAX_WORDS ||
		    !image_read_file(symbols->image, header.sh_offset + first * sizeof(*entries),
				     entries, count * sizeof(*entries)))
			return false;
		for (const Elf64_Rela *entry = entries; entry < entries + count; entry++) {
			uint64_t *word = relocated_data_at(data, entry->r_offset, 1);

			if (word)
				*word = target_of(symbols, entry);
		}
	}
	return true;
}

static void blank_section(struct relocated_data *data, const struct image *image, const char *name)
{
	GElf_Shdr header;
	uint64_t *words = image_section(image, name, &header)
				  ? relocated_data_at(data, header.sh_addr, header.sh_size / WORD)
				  : NULL;

	if (words)
		memset(words, 0, header.sh_size / WORD * WORD);
}

bool relocated_data_load(struct relocated_data *data, const struct symbol_table *dynamic_symbols)
{
	const struct image *image = dynamic_symbols->image;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image_elf(image), i, &header); i++) {
		if (header.p_type == PT_LOAD && (header.p_flags & PF_W) &&
		    !add_segment(data, image, &header))
			return false;
	}
	if (!relocate(data, dynamic_symbols))
		return false;
	blank_section(data, image, ".got");
	blank_section(data, image, ".dynamic");
	return true;
}

void relocated_data_clear(struct relocated_data *data)
{
	vector_free(&data->words);
	vector_free(&data->segments);
}
