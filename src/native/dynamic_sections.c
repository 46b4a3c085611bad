#include "native/dynamic_sections.h"

#include <elf.h>

#include "base/cursor.h"

/* Placing each looks at all the others. */
#define MAX_SEGMENTS 256

enum section {
	NAMES = 1,
	DYNAMIC,
	STRINGS,
	SYMBOLS,
	HASH,
	RELOCATIONS,
	PLT_RELOCATIONS,
	INTERPRETER,
	CODE,
	CONSTANTS,
	ZEROED,
	SECTION_COUNT
};

static const struct {
	char name[12];
	uint32_t type;
	uint32_t link;
	uint32_t entry_size;
} kinds[SECTION_COUNT] = {
	[NAMES] = { ".shstrtab", SHT_STRTAB, 0, 0 },
	[DYNAMIC] = { ".dynamic", SHT_DYNAMIC, STRINGS, sizeof(Elf64_Dyn) },
	[STRINGS] = { ".dynstr", SHT_STRTAB, 0, 0 },
	[SYMBOLS] = { ".dynsym", SHT_DYNSYM, STRINGS, sizeof(Elf64_Sym) },
	[HASH] = { ".gnu.hash", SHT_GNU_HASH, SYMBOLS, 0 },
	[RELOCATIONS] = { ".rela.dyn", SHT_RELA, SYMBOLS, sizeof(Elf64_Rela) },
	[PLT_RELOCATIONS] = { ".rela.plt", SHT_RELA, SYMBOLS, sizeof(Elf64_Rela) },
	[INTERPRETER] = { ".interp", SHT_PROGBITS, 0, 0 },
	[CODE] = { ".text", SHT_PROGBITS, 0, 0 },
	[CONSTANTS] = { ".rodata", SHT_PROGBITS, 0, 0 },
	[ZEROED] = { ".bss", SHT_NOBITS, 0, 0 },
};

struct file {
	const char *bytes;
	size_t size;
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
};

static struct cursor cursor_at(const struct file *file, uint64_t offset)
{
	struct cursor cursor = cursor_over(file->bytes, file->size);

	cursor_take(&cursor, offset);
	return cursor;
}

static bool read_item(const struct file *file, uint64_t table, size_t index, void *item,
		      size_t size)
{
	struct cursor cursor = cursor_at(file, table + index * size);
	const void *bytes = cursor_take(&cursor, size);

	return bytes && memcpy(item, bytes, size);
}

static bool read_segment(const struct file *file, size_t index, Elf64_Phdr *segment)
{
	return index < MIN(file->header.e_phnum, MAX_SEGMENTS) &&
	       read_item(file, file->header.e_phoff, index, segment, sizeof(*segment));
}

/* Past the end for an address that the file does not provide. */
static uint64_t offset_of(const struct file *file, uint64_t address)
{
	Elf64_Phdr segment;

	for (size_t i = 0; address && read_segment(file, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return segment.p_offset + address - segment.p_vaddr;
	}
	return file->size;
}

static uint64_t dynamic_value(const struct file *file, int64_t tag)
{
	const Elf64_Shdr *table = &file->sections[DYNAMIC];
	Elf64_Dyn entry;

	for (size_t i = 0;
	     i < table->sh_size / sizeof(entry) &&
	     read_item(file, table->sh_offset, i, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;
	     i++) {
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

static void place(struct file *file, enum section section, uint64_t address, uint64_t size)
{
	uint64_t offset = offset_of(file, address);

	if (section == ZEROED || (offset < file->size && size <= file->size - offset))
		file->sections[section] = (Elf64_Shdr){ .sh_flags = SHF_ALLOC,
							.sh_addr = address,
							.sh_offset = offset,
							.sh_size = size };
}

/* Constants follow the code: in the last segment that is only readable, or else in the code's. */
static void place_segments(struct file *file)
{
	Elf64_Phdr segment;

	for (size_t i = 0; read_segment(file, i, &segment); i++) {
		uint64_t address = segment.p_vaddr;
		bool is_loaded = segment.p_type == PT_LOAD;

		if (segment.p_type == PT_DYNAMIC)
			place(file, DYNAMIC, address, segment.p_filesz);
		if (segment.p_type == PT_INTERP)
			place(file, INTERPRETER, address, segment.p_filesz);
		if (is_loaded && (segment.p_flags & PF_X))
			place(file, CODE, address, segment.p_filesz);
		if (is_loaded && !(segment.p_flags & PF_W))
			place(file, CONSTANTS, address, segment.p_filesz);
		if (is_loaded && segment.p_memsz > segment.p_filesz)
			place(file, ZEROED, address + segment.p_filesz,
			      segment.p_memsz - segment.p_filesz);
	}
}

/* The symbols end with the chain of the highest bucket. This also places the table. */
static uint64_t count_by_gnu_hash(struct file *file, uint64_t address)
{
	uint64_t start = offset_of(file, address);
	struct cursor table = cursor_at(file, start);
	uint64_t bucket_count = cursor_unsigned(&table, sizeof(uint32_t));
	uint64_t first_hashed = cursor_unsigned(&table, sizeof(uint32_t));
	uint64_t filter_words = cursor_unsigned(&table, sizeof(uint32_t));
	uint64_t last = 0;

	cursor_take(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
	for (uint64_t i = 0; i < bucket_count && !table.failed; i++) {
		uint64_t first = cursor_unsigned(&table, sizeof(uint32_t));

		last = MAX(last, first);
	}
	if (last)
		cursor_take(&table, (last - first_hashed) * sizeof(uint32_t));
	while (last && !table.failed && !(cursor_unsigned(&table, sizeof(uint32_t)) & 1))
		last++;
	if (table.failed)
		return 0;
	place(file, HASH, address, table.position - start);
	return last ? last + 1 : first_hashed;
}

static uint64_t count_by_old_hash(const struct file *file, uint64_t address)
{
	struct cursor table = cursor_at(file, offset_of(file, address));

	cursor_take(&table, sizeof(uint32_t));
	return cursor_unsigned(&table, sizeof(uint32_t));
}

static void place_tables(struct file *file)
{
	uint64_t count = count_by_gnu_hash(file, dynamic_value(file, DT_GNU_HASH))
				 ?: count_by_old_hash(file, dynamic_value(file, DT_HASH));

	place(file, SYMBOLS, dynamic_value(file, DT_SYMTAB), count * sizeof(Elf64_Sym));
	place(file, STRINGS, dynamic_value(file, DT_STRTAB), dynamic_value(file, DT_STRSZ));
	place(file, RELOCATIONS, dynamic_value(file, DT_RELA), dynamic_value(file, DT_RELASZ));
	place(file, PLT_RELOCATIONS, dynamic_value(file, DT_JMPREL),
	      dynamic_value(file, DT_PLTRELSZ));
}

bool dynamic_sections_add(char **bytes, size_t *size)
{
	struct file file = { .bytes = *bytes, .size = *size };
	size_t names_at = roundup(*size, sizeof(uint64_t));
	size_t headers_at = names_at + SECTION_COUNT * sizeof(kinds[0]);

	if (!read_item(&file, 0, 0, &file.header, sizeof(file.header)))
		return true;
	place_segments(&file);
	place_tables(&file);
	file.sections[NAMES] = (Elf64_Shdr){ .sh_offset = names_at, .sh_size = sizeof(kinds) };
	for (size_t i = NAMES; i < SECTION_COUNT; i++) {
		Elf64_Shdr *section = &file.sections[i];

		if (!section->sh_size)
			continue;
		section->sh_name = (uint32_t)(i * sizeof(kinds[0]));
		section->sh_type = kinds[i].type;
		section->sh_link = kinds[i].link;
		section->sh_entsize = kinds[i].entry_size;
	}
	file.header.e_shoff = headers_at;
	file.header.e_shnum = SECTION_COUNT;
	file.header.e_shentsize = sizeof(Elf64_Shdr);
	file.header.e_shstrndx = NAMES;

	char *larger = realloc(*bytes, headers_at + sizeof(file.sections));
	if (!larger)
		return false;
	/* The table of kinds serves as the table of names. */
	memcpy(larger + names_at, kinds, sizeof(kinds));
	memcpy(larger + headers_at, file.sections, sizeof(file.sections));
	memcpy(larger, &file.header, sizeof(file.header));
	*bytes = larger;
	*size = headers_at + sizeof(file.sections);
	return true;
}
