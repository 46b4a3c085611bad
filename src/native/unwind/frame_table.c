#include "native/unwind/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "native/arch.h"
#include "native/leb128.h"

#define MAX_TABLE_BYTES (512 << 20)
#define MAX_INFLATED_BYTES (64 << 20)
#define MAX_INDEXED_FUNCTIONS (2 << 20)
#define MAX_CIE_BYTES 1024
#define MAX_AUGMENTATION_LETTERS 8

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define SEARCH_TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define SEARCH_ENTRY_BYTES 8

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(cursor, 8);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return cursor_sign_extended(cursor, 4);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return cursor_sign_extended(cursor, 2);
	case DW_EH_PE_uleb128:
		return cursor_uleb128(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb128(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* `origin` is the address of the cursor's first byte. */
static uint64_t read_address(struct cursor *cursor, uint8_t encoding, uint64_t origin)
{
	uint64_t here = origin + cursor->position;
	uint64_t value = read_number(cursor, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & ENCODING_BASE)
		cursor->failed = true;
	return value;
}

static bool read_augmentation(const Dwarf_CIE *cie, struct frame_entry *entry)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);

	if (strnlen(cie->augmentation, MAX_AUGMENTATION_LETTERS + 1) > MAX_AUGMENTATION_LETTERS)
		return false;
	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'R')
			entry->address_encoding = cursor_byte(&data);
		else if (*letter == 'P')
			read_number(&data, cursor_byte(&data));
		else if (*letter == 'L')
			cursor_byte(&data);
		else if (*letter == 'S')
			entry->is_signal_frame = true;
		else if (!strchr("z" IDLE_AUGMENTATIONS, *letter))
			return false;
	}
	return !data.failed;
}

/* A CIE is parsed again for each function that refers to it, so a long one would make indexing
 * quadratic. */
static bool is_long_cie(const struct frame_table *table, Dwarf_Off offset)
{
	struct cursor record = cursor_over(table->data.d_buf, table->data.d_size);
	size_t width = sizeof(uint32_t);

	cursor_take(&record, offset);

	uint64_t length = cursor_unsigned(&record, width);
	if (length == DWARF3_LENGTH_64_BIT) {
		width = sizeof(uint64_t);
		length = cursor_unsigned(&record, width);
	}
	return length > MAX_CIE_BYTES &&
	       cursor_sign_extended(&record, width) == (table->is_eh_frame ? 0 : DW_CIE_ID_64);
}

static bool read_record(struct frame_table *table, Dwarf_Off offset, Dwarf_Off *next,
			Dwarf_CFI_Entry *record)
{
	return offset < table->data.d_size && !is_long_cie(table, offset) &&
	       dwarf_next_cfi(table->identification, &table->data, table->is_eh_frame, offset, next,
			      record) == 0;
}

static bool read_entry(struct frame_table *table, const Dwarf_CFI_Entry *record,
		       struct frame_entry *entry)
{
	Dwarf_CFI_Entry common;
	Dwarf_Off next;
	const Dwarf_CIE *cie = &common.cie;
	const Dwarf_FDE *fde = &record->fde;

	if (dwarf_cfi_cie_p(record) || fde->start > fde->end ||
	    !read_record(table, fde->CIE_pointer, &next, &common) || !dwarf_cfi_cie_p(&common) ||
	    cie->initial_instructions > cie->initial_instructions_end ||
	    !may_be_return_column(cie->return_address_register))
		return false;

	*entry = (struct frame_entry){
		.common_program =
			cursor_over(cie->initial_instructions,
				    cie->initial_instructions_end - cie->initial_instructions),
		.program = cursor_over(fde->start, fde->end - fde->start),
		.section = table->data.d_buf,
		.code_alignment = cie->code_alignment_factor,
		.data_alignment = (uint64_t)cie->data_alignment_factor,
		.return_column = (uint8_t)cie->return_address_register,
	};
	if (!read_augmentation(cie, entry))
		return false;

	struct cursor *body = &entry->program;
	uint64_t origin = table->address + (fde->start - entry->section);
	entry->function.address = read_address(body, entry->address_encoding, origin);
	entry->function.size = read_number(body, entry->address_encoding);
	if (cie->augmentation[0] == 'z')
		cursor_take(body, cursor_uleb128(body));
	return !body->failed;
}

static int compare_starts(const void *left, const void *right)
{
	const struct frame_index_entry *a = left;
	const struct frame_index_entry *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void build_index(struct frame_table *table)
{
	Dwarf_CFI_Entry record;
	struct frame_entry entry;
	Dwarf_Off next = 0;

	for (int done = 0; done < MAX_INDEXED_FUNCTIONS; done++) {
		Dwarf_Off offset = next;

		/* Linkers leave the entries of discarded functions behind, at address 0. */
		if (read_record(table, offset, &next, &record) &&
		    read_entry(table, &record, &entry) && entry.function.address &&
		    entry.function.size &&
		    !vector_push(&table->index,
				 (struct frame_index_entry){ entry.function.address, offset }))
			break;
		if (next <= offset)
			break;
	}
	vector_sort(&table->index, compare_starts);
}

static bool use_data(struct frame_table *table, const struct image *image, const Elf_Data *data,
		     uint64_t address)
{
	const char *identification = elf_getident(image_elf(image), NULL);

	if (!data || !data->d_buf || !identification || identification[EI_CLASS] != ELFCLASS64)
		return false;
	table->identification = (const unsigned char *)identification;
	table->data = *data;
	table->address = address;
	return true;
}

static bool use_section(struct frame_table *table, const struct image *image, const char *name)
{
	GElf_Shdr header;
	GElf_Chdr compression;
	Elf_Scn *section = image_section(image, name, &header);

	if (!section || header.sh_size > MAX_TABLE_BYTES)
		return false;
	if ((header.sh_flags & SHF_COMPRESSED) &&
	    (!gelf_getchdr(section, &compression) || compression.ch_size > MAX_INFLATED_BYTES ||
	     elf_compress(section, 0, 0) < 0))
		return false;
	return use_data(table, image, elf_getdata(section, NULL), header.sh_addr);
}

static const Elf_Data *file_bytes(Elf *elf, uint64_t offset, uint64_t size)
{
	return size <= MAX_TABLE_BYTES && offset <= INT64_MAX
		       ? elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_BYTE)
		       : NULL;
}

/* Without section headers the table's end is unknown, so it extends to that of its segment. */
static bool use_segment(struct frame_table *table, const struct image *image, uint64_t address)
{
	Elf *elf = image_elf(image);
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t inside = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && inside < segment.p_filesz)
			return use_data(table, image,
					file_bytes(elf, segment.p_offset + inside,
						   segment.p_filesz - inside),
					address);
	}
	return false;
}

/* Reads .eh_frame_hdr. Gives the address of .eh_frame, or 0. */
static uint64_t read_search_table(struct frame_table *table, Elf *elf)
{
	GElf_Phdr segment;
	const Elf_Data *data = NULL;

	for (int i = 0; !data && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			data = file_bytes(elf, segment.p_offset, segment.p_filesz);
	}
	if (!data)
		return 0;

	struct cursor header = cursor_over(data->d_buf, data->d_size);
	uint8_t version = cursor_byte(&header);
	uint8_t address_encoding = cursor_byte(&header);
	uint8_t count_encoding = cursor_byte(&header);
	uint8_t table_encoding = cursor_byte(&header);
	uint64_t address = read_address(&header, address_encoding, segment.p_vaddr);
	if (header.failed || version != 1)
		return 0;

	size_t size = (size_t)(uint32_t)read_number(&header, count_encoding) * SEARCH_ENTRY_BYTES;
	const uint8_t *entries = cursor_take(&header, size);
	if (entries && table_encoding == SEARCH_TABLE_ENCODING) {
		table->search_table = cursor_over(entries, size);
		table->search_base = segment.p_vaddr;
	}
	return address;
}

void frame_table_open_eh_frame(struct frame_table *table, const struct image *image)
{
	uint64_t address = read_search_table(table, image_elf(image));

	table->is_eh_frame = true;
	if (!use_section(table, image, ".eh_frame") &&
	    !(address && use_segment(table, image, address)))
		return;
	if (!table->search_table.size)
		build_index(table);
}

void frame_table_open_debug_frame(struct frame_table *table, const struct image *image)
{
	if (use_section(table, image, ".debug_frame"))
		build_index(table);
}

void frame_table_close(struct frame_table *table)
{
	vector_free(&table->index);
}

static struct frame_index_entry index_entry(const struct frame_table *table, size_t position)
{
	struct cursor cursor = table->search_table;

	if (!cursor.size)
		return table->index.items[position];
	cursor_take(&cursor, position * SEARCH_ENTRY_BYTES);

	uint64_t start = table->search_base + cursor_sign_extended(&cursor, 4);
	uint64_t record = table->search_base + cursor_sign_extended(&cursor, 4);
	return (struct frame_index_entry){ start, record - table->address };
}

bool frame_table_find(struct frame_table *table, uint64_t address, struct frame_entry *entry)
{
	size_t low = 0;
	size_t high = MAX(table->search_table.size / SEARCH_ENTRY_BYTES, table->index.count);
	Dwarf_CFI_Entry record;
	Dwarf_Off next;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index_entry(table, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 && read_record(table, index_entry(table, low - 1).offset, &next, &record) &&
	       read_entry(table, &record, entry) && address >= entry->function.address &&
	       address - entry->function.address < entry->function.size;
}

bool frame_table_next(struct frame_table *table, const struct frame_entry *entry,
		      struct frame_entry *next)
{
	Dwarf_Off offset = entry->program.bytes + entry->program.size - entry->section;
	Dwarf_CFI_Entry record;

	return read_record(table, offset, &offset, &record) && read_entry(table, &record, next);
}
