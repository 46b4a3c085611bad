#include "native/symbols/split_sections.h"

#include <dwarf.h>

#include "native/symbols/dwarf_unpack.h"

#define MAX_INDEX_COLUMNS 16

const char *const split_section_names[SPLIT_SECTION_COUNT] = {
	[SPLIT_INFO] = ".debug_info.dwo",
	[SPLIT_ABBREVIATIONS] = ".debug_abbrev.dwo",
	[SPLIT_STRING_OFFSETS] = ".debug_str_offsets.dwo",
	[SPLIT_RANGE_LISTS] = ".debug_rnglists.dwo",
	[SPLIT_STRINGS] = ".debug_str.dwo",
	[SPLIT_INDEX] = ".debug_cu_index",
};

/* GCC gives each unit of types a section of its own, before that of the compilation unit. */
static void find_last_sections(Elf *elf, Elf_Scn *found[SPLIT_SECTION_COUNT])
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		for (size_t i = 0; name && i < SPLIT_SECTION_COUNT; i++) {
			if (equals(name, split_section_names[i]))
				found[i] = section;
		}
	}
}

static bool read_section(struct split_file *file, enum split_section kind, Elf_Scn *section,
			 uint64_t room)
{
	struct named_section source = dwarf_measure_section(section, split_section_names[kind]);
	const void *bytes = NULL;

	if (source.full_size > room - file->size)
		return false;
	file->size += source.full_size;
	if (source.is_packed) {
		bytes = file->unpacked[kind] = malloc(source.full_size + 1);
		if (!bytes || !dwarf_unpack_section(&source, file->unpacked[kind]))
			return false;
	} else {
		const Elf_Data *data = elf_rawdata(section, NULL);

		if (!data || data->d_size != source.full_size)
			return false;
		bytes = data->d_buf;
	}
	file->sections.contents[kind] = cursor_over(bytes, bytes ? source.full_size : 0);
	return true;
}

/* libdw hands out strings without looking for their ends. */
static void drop_unended_string(struct cursor *strings)
{
	const uint8_t *last = strings->size ? memrchr(strings->bytes, '\0', strings->size) : NULL;

	strings->size = last ? (size_t)(last - strings->bytes) + 1 : 0;
}

bool split_file_read(struct split_file *file, struct image *image, uint64_t room)
{
	Elf_Scn *found[SPLIT_SECTION_COUNT] = { 0 };
	bool is_read = true;

	file->image = image;
	find_last_sections(image_elf(image), found);
	for (enum split_section kind = 0; is_read && kind < SPLIT_SECTION_COUNT; kind++)
		is_read = !found[kind] || read_section(file, kind, found[kind], room);
	image_seal(image);
	drop_unended_string(&file->sections.contents[SPLIT_STRINGS]);
	return is_read;
}

void split_file_clear(struct split_file *file)
{
	for (size_t i = 0; i < SPLIT_SECTION_COUNT; i++)
		free(file->unpacked[i]);
	image_free(file->image);
	*file = (struct split_file){ 0 };
}

static uint64_t word_at(struct cursor table, uint64_t position)
{
	cursor_take(&table, position * sizeof(uint32_t));
	return cursor_unsigned(&table, sizeof(uint32_t));
}

static struct cursor take_table(struct cursor *index, uint64_t size)
{
	const uint8_t *bytes = cursor_take(index, size);

	return cursor_over(bytes, bytes ? size : 0);
}

/* Rows count from 1, and 0 is for none. */
static uint64_t find_row(struct cursor ids, struct cursor rows, uint64_t id)
{
	for (uint64_t slot = 0; cursor_has_more(&ids); slot++) {
		if (cursor_unsigned(&ids, sizeof(id)) == id)
			return word_at(rows, slot);
	}
	return 0;
}

/* NULL for a column that is of no use here. Before version 5, that of the lists was of macros. */
static struct cursor *section_of_column(struct split_sections *sections, uint64_t column,
					uint64_t version)
{
	if (column == DW_SECT_INFO)
		return &sections->contents[SPLIT_INFO];
	if (column == DW_SECT_ABBREV)
		return &sections->contents[SPLIT_ABBREVIATIONS];
	if (column == DW_SECT_STR_OFFSETS)
		return &sections->contents[SPLIT_STRING_OFFSETS];
	return column == DW_SECT_RNGLISTS && version >= 5 ? &sections->contents[SPLIT_RANGE_LISTS]
							  : NULL;
}

bool split_file_sections_of(const struct split_file *file, uint64_t id,
			    struct split_sections *sections)
{
	struct cursor index = file->sections.contents[SPLIT_INDEX];

	*sections = file->sections;
	if (!index.size)
		return true;

	uint64_t version = cursor_unsigned(&index, sizeof(uint32_t));
	uint64_t column_count = cursor_unsigned(&index, sizeof(uint32_t));
	uint64_t row_count = cursor_unsigned(&index, sizeof(uint32_t));
	uint64_t slot_count = cursor_unsigned(&index, sizeof(uint32_t));
	if (column_count > MAX_INDEX_COLUMNS)
		return false;

	struct cursor ids = take_table(&index, slot_count * sizeof(id));
	struct cursor rows = take_table(&index, slot_count * sizeof(uint32_t));
	struct cursor columns = take_table(&index, column_count * sizeof(uint32_t));
	struct cursor offsets = take_table(&index, row_count * columns.size);
	struct cursor sizes = take_table(&index, row_count * columns.size);
	uint64_t row = find_row(ids, rows, id);
	if (index.failed || !row || row > row_count)
		return false;
	for (uint64_t i = 0; i < column_count; i++) {
		struct cursor *section = section_of_column(sections, word_at(columns, i), version);
		uint64_t cell = (row - 1) * column_count + i;

		if (!section)
			continue;
		cursor_take(section, word_at(offsets, cell));
		*section = take_table(section, word_at(sizes, cell));
	}
	return true;
}
