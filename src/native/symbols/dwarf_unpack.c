#include "native/symbols/dwarf_unpack.h"

#include <libdeflate.h>
#include <zstd.h>

#define COMPRESSION_ZSTD 2

static bool inflate_exactly(const void *packed, size_t packed_size, void *bytes, size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool is_done =
		decompressor && libdeflate_zlib_decompress(decompressor, packed, packed_size, bytes,
							   size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	return is_done;
}

static bool copy_section(const struct named_section *source, char *bytes, size_t size)
{
	const Elf_Data *data = elf_rawdata(source->section, NULL);
	Elf64_Chdr header;

	if (!data || !data->d_buf)
		return size == 0;
	if (!source->is_packed)
		return data->d_size == size && memcpy(bytes, data->d_buf, size);
	if (data->d_size < sizeof(header))
		return false;
	memcpy(&header, data->d_buf, sizeof(header));

	const char *packed = (const char *)data->d_buf + sizeof(header);
	size_t packed_size = data->d_size - sizeof(header);
	if (header.ch_type == COMPRESSION_ZSTD)
		return ZSTD_decompress(bytes, size, packed, packed_size) == size;
	return header.ch_type == ELFCOMPRESS_ZLIB &&
	       inflate_exactly(packed, packed_size, bytes, size);
}

static Elf64_Ehdr file_header(const GElf_Ehdr *original, size_t section_count)
{
	Elf64_Ehdr header = { .e_type = original->e_type,
			      .e_machine = original->e_machine,
			      .e_version = EV_CURRENT,
			      .e_ehsize = sizeof(header),
			      .e_shoff = sizeof(header),
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = (uint16_t)section_count,
			      .e_shstrndx = (uint16_t)(section_count - 1) };

	memcpy(header.e_ident, original->e_ident, EI_NIDENT);
	return header;
}

/* The layout is: headers, names, contents. The first section is ELF's null one, and the last holds
 * the names. */
char *dwarf_unpack(Elf *elf, const struct named_section *sections, size_t count, size_t *size)
{
	size_t names_offset = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(Elf64_Shdr);
	size_t names_size = 1;
	size_t contents_size = 0;
	GElf_Ehdr original;

	for (size_t i = 0; i < count; i++) {
		names_size += sections[i].section ? strlen(sections[i].name) + 1 : 0;
		contents_size += sections[i].full_size;
	}

	size_t offset = names_offset + names_size;
	AUTO_FREE char *file = calloc(1, offset + contents_size);
	if (!file || gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &original))
		return NULL;
	*(Elf64_Ehdr *)file = file_header(&original, count + 2);

	Elf64_Shdr *headers = (Elf64_Shdr *)(file + sizeof(Elf64_Ehdr));
	char *name = file + names_offset + 1;
	for (size_t i = 0; i < count; i++) {
		if (!sections[i].section)
			continue;
		if (!copy_section(&sections[i], file + offset, sections[i].full_size))
			return NULL;
		headers[i + 1] = (Elf64_Shdr){ .sh_name = (uint32_t)(name - file - names_offset),
					       .sh_type = SHT_PROGBITS,
					       .sh_offset = offset,
					       .sh_size = sections[i].full_size };
		name = stpcpy(name, sections[i].name) + 1;
		offset += sections[i].full_size;
	}
	headers[count + 1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					   .sh_offset = names_offset,
					   .sh_size = names_size };
	*size = offset;
	return TAKE(file);
}
