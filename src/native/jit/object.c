#include "native/jit/object.h"

#include <elf.h>
#include <zlib.h>

#include "native/arch.h"
#include "native/jit/relocation.h"

#define MAX_OBJECT_BYTES (16 << 20)
#define MAX_CODE_BYTES (16 << 20)
#define MAX_SECTIONS 4096
#define MAX_CODE_SECTIONS 256

/* Of each end of an object. The symbols and the section headers are at one of them. */
#define MAX_DIGESTED_BYTES (128 << 10)

/* The headers are copies, so that they are aligned, and no relocation can change them. */
struct linking {
	Elf64_Ehdr header;
	Elf64_Shdr *sections;
	char *bytes;
	size_t size;
	size_t steps_left; /* tables can overlap, so the size alone does not bound the work */
};

static bool read_headers(const struct memory *memory, const struct jit_entry *entry,
			 struct linking *linking)
{
	Elf64_Ehdr *header = &linking->header;

	if (entry->size < sizeof(*header) || entry->size > MAX_OBJECT_BYTES ||
	    !memory_read(memory, entry->object, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != ELF_MACHINE || header->e_shentsize != sizeof(Elf64_Shdr) ||
	    !header->e_shnum || header->e_shnum > MAX_SECTIONS)
		return false;

	size_t size = header->e_shnum * sizeof(Elf64_Shdr);
	return header->e_shoff <= entry->size && size <= entry->size - header->e_shoff &&
	       (linking->sections = malloc(size)) &&
	       memory_read(memory, entry->object + header->e_shoff, linking->sections, size);
}

static bool is_code(const Elf64_Shdr *section)
{
	return (section->sh_flags & SHF_EXECINSTR) && section->sh_addr && section->sh_size &&
	       section->sh_size <= MAX_CODE_BYTES &&
	       section->sh_addr <= UINT64_MAX - section->sh_size;
}

static void add_code(const struct linking *linking, code_ranges *code)
{
	size_t most = code->count + MAX_CODE_SECTIONS;

	for (size_t i = 0; i < linking->header.e_shnum && code->count < most; i++) {
		const Elf64_Shdr *section = &linking->sections[i];
		struct code_range range = { section->sh_addr, section->sh_addr + section->sh_size };

		if (is_code(section) && !vector_push(code, range))
			return;
	}
}

void jit_object_add_code(const struct memory *memory, const struct jit_entry *entry,
			 code_ranges *code)
{
	struct linking linking = { 0 };

	if (read_headers(memory, entry, &linking))
		add_code(&linking, code);
	free(linking.sections);
}

/* NULL unless there is such a section, with its contents inside the object. */
static Elf64_Shdr *filled_section(const struct linking *linking, size_t number)
{
	Elf64_Shdr *section = number < linking->header.e_shnum ? &linking->sections[number] : NULL;

	return section && section->sh_type != SHT_NOBITS && section->sh_offset <= linking->size &&
			       section->sh_size <= linking->size - section->sh_offset
		       ? section
		       : NULL;
}

static bool may_step(struct linking *linking)
{
	return linking->steps_left && linking->steps_left--;
}

/* What refers to a section of DWARF wants an offset, even if the compiler has loaded it. */
static void place_symbols(struct linking *linking, const Elf64_Shdr *table)
{
	for (size_t i = 0; i < table->sh_size / sizeof(Elf64_Sym) && may_step(linking); i++) {
		char *place = linking->bytes + table->sh_offset + i * sizeof(Elf64_Sym);
		Elf64_Sym symbol;

		memcpy(&symbol, place, sizeof(symbol));
		if (symbol.st_shndx < linking->header.e_shnum &&
		    (linking->sections[symbol.st_shndx].sh_flags & SHF_ALLOC))
			symbol.st_value += linking->sections[symbol.st_shndx].sh_addr;
		memcpy(place, &symbol, sizeof(symbol));
	}
}

/* False if the section would say something untrue about code. */
static bool relocate(struct linking *linking, const Elf64_Shdr *target, const Elf64_Shdr *symbols,
		     const Elf64_Rela *relocation)
{
	struct relocation_kind kind = relocation_kind_of(ELF64_R_TYPE(relocation->r_info));
	size_t number = ELF64_R_SYM(relocation->r_info);
	Elf64_Sym symbol;

	if (number >= symbols->sh_size / sizeof(symbol) || relocation->r_offset > target->sh_size ||
	    kind.size > target->sh_size - relocation->r_offset)
		return false;
	memcpy(&symbol, linking->bytes + symbols->sh_offset + number * sizeof(symbol),
	       sizeof(symbol));

	uint64_t value = symbol.st_value + (uint64_t)relocation->r_addend -
			 (kind.is_relative ? target->sh_addr + relocation->r_offset : 0);
	bool fits = kind.size != sizeof(uint32_t) ||
		    (kind.is_relative ? (int64_t)value == (int32_t)value : value <= UINT32_MAX);
	memcpy(linking->bytes + target->sh_offset + relocation->r_offset, &value, kind.size);
	return fits || symbol.st_shndx >= linking->header.e_shnum ||
	       !(linking->sections[symbol.st_shndx].sh_flags & SHF_EXECINSTR);
}

static void relocate_section(struct linking *linking, const Elf64_Shdr *table, uint64_t code)
{
	Elf64_Shdr *target = filled_section(linking, table->sh_info);
	const Elf64_Shdr *symbols = filled_section(linking, table->sh_link);

	if (!target || !symbols || (target->sh_flags & SHF_EXECINSTR))
		return;
	/* Unwind tables that were not loaded need some address from which the code is in reach. */
	if ((target->sh_flags & SHF_ALLOC) && !target->sh_addr)
		target->sh_addr = code;
	for (size_t i = 0; i < table->sh_size / sizeof(Elf64_Rela); i++) {
		Elf64_Rela relocation;

		memcpy(&relocation, linking->bytes + table->sh_offset + i * sizeof(relocation),
		       sizeof(relocation));
		if (!may_step(linking) || !relocate(linking, target, symbols, &relocation)) {
			target->sh_size = 0;
			return;
		}
	}
}

static void link_sections(struct linking *linking, uint64_t code)
{
	linking->steps_left = linking->size / sizeof(Elf64_Rela);
	for (size_t i = 0; i < linking->header.e_shnum; i++) {
		const Elf64_Shdr *table = filled_section(linking, i);

		if (table && table->sh_type == SHT_SYMTAB)
			place_symbols(linking, table);
	}
	for (size_t i = 0; i < linking->header.e_shnum; i++) {
		const Elf64_Shdr *table = filled_section(linking, i);

		if (table && table->sh_type == SHT_RELA)
			relocate_section(linking, table, code);
	}
}

/* Appends a segment for each range of code. The object's own copy, if any, is not relocated. */
static bool add_segments(const struct memory *memory, struct linking *linking,
			 struct jit_object *object)
{
	size_t headers = roundup(linking->size, sizeof(uint64_t));
	size_t offset = headers + object->code.count * sizeof(Elf64_Phdr);
	size_t code_size = 0;

	vector_for_each(range, &object->code)
		code_size += range->end - range->start;
	if (code_size > MAX_CODE_BYTES || !(object->image = calloc(1, offset + code_size)))
		return false;
	object->image_size = offset + code_size;

	Elf64_Phdr *segment = (Elf64_Phdr *)(object->image + headers);
	vector_for_each(range, &object->code) {
		size_t size = range->end - range->start;

		if (!memory_read(memory, range->start, object->image + offset, size))
			return false;
		*segment++ = (Elf64_Phdr){ .p_type = PT_LOAD,
					   .p_flags = PF_R | PF_X,
					   .p_offset = offset,
					   .p_vaddr = range->start,
					   .p_filesz = size,
					   .p_memsz = size };
		offset += size;
	}
	linking->header.e_phoff = headers;
	linking->header.e_phentsize = sizeof(Elf64_Phdr);
	linking->header.e_phnum = (uint16_t)object->code.count;
	return true;
}

static size_t digested_bytes(const struct jit_entry *entry)
{
	return MIN(entry->size, MAX_DIGESTED_BYTES);
}

static uint32_t digest_of(const char *front, const char *back, size_t size)
{
	return (uint32_t)crc32(crc32(0, (const Bytef *)front, (uInt)size), (const Bytef *)back,
			       (uInt)size);
}

bool jit_object_digest(const struct memory *memory, const struct jit_entry *entry, uint32_t *digest)
{
	size_t size = digested_bytes(entry);
	AUTO_FREE char *ends = malloc(2 * size);

	if (!ends || !memory_read(memory, entry->object, ends, size) ||
	    !memory_read(memory, entry->object + entry->size - size, ends + size, size))
		return false;
	*digest = digest_of(ends, ends + size, size);
	return true;
}

static bool read_and_link(const struct memory *memory, const struct jit_entry *entry,
			  struct linking *linking, struct jit_object *object)
{
	Elf64_Ehdr *header = &linking->header;
	size_t digested = digested_bytes(entry);

	if (!read_headers(memory, entry, linking))
		return false;
	add_code(linking, &object->code);

	Elf64_Ehdr original = *header;
	size_t sections_size = header->e_shnum * sizeof(Elf64_Shdr);
	if (!object->code.count || !add_segments(memory, linking, object))
		return false;

	/* The headers are compared, since the object may have been replaced between the reads. */
	char *bytes = linking->bytes = object->image;
	if (!memory_read(memory, entry->object, bytes, linking->size) ||
	    memcmp(bytes, &original, sizeof(original)) != 0 ||
	    memcmp(bytes + header->e_shoff, linking->sections, sections_size) != 0)
		return false;
	object->digest = digest_of(bytes, bytes + linking->size - digested, digested);
	if (header->e_type == ET_REL)
		link_sections(linking, object->code.items->start);
	header->e_type = ET_EXEC;
	header->e_entry = 0;
	memcpy(bytes + header->e_shoff, linking->sections, sections_size);
	memcpy(bytes, header, sizeof(*header));
	return true;
}

bool jit_object_read(const struct memory *memory, const struct jit_entry *entry,
		     struct jit_object *object)
{
	struct linking linking = { .size = entry->size };
	bool is_read = read_and_link(memory, entry, &linking, object);

	free(linking.sections);
	return is_read;
}

void jit_object_clear(struct jit_object *object)
{
	vector_free(&object->code);
	free(TAKE(object->image));
}
