#include "native/symbols/dwarf_unpack.h"

#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#include "native/arch.h"

#define COMPRESSION_ZSTD 2
#define MAX_COMPRESSION_RATIO 64
#define SMALL_SECTION_BYTES (16 << 20)
#define GNU_COMPRESSION_MAGIC "ZLIB"

/* The section's size once unpacked; UINT64_MAX if that cannot be believed. */
static uint64_t full_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	uint64_t size = header->sh_size;
	GElf_Chdr compression;

	if (size > MAX_DWARF_BYTES)
		return UINT64_MAX;
	if (header->sh_flags & SHF_COMPRESSED) {
		if (name[1] == 'z' || !gelf_getchdr(section, &compression))
			return UINT64_MAX;
		size = compression.ch_size;
	} else if (name[1] == 'z') {
		const Elf_Data *data = elf_getdata(section, NULL);
		size_t magic_size = strlen(GNU_COMPRESSION_MAGIC);

		if (data && data->d_buf && data->d_size >= magic_size + sizeof(size) &&
		    memcmp(data->d_buf, GNU_COMPRESSION_MAGIC, magic_size) == 0) {
			memcpy(&size, (const char *)data->d_buf + magic_size, sizeof(size));
			size = be64toh(size);
		}
	}
	return size > SMALL_SECTION_BYTES + MAX_COMPRESSION_RATIO * header->sh_size ? UINT64_MAX
										    : size;
}

struct named_section dwarf_measure_section(Elf_Scn *section, const char *name)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return (struct named_section){ section, name, UINT64_MAX, false };
	return (struct named_section){ section, name, full_size(section, &header, name),
				       header.sh_flags & SHF_COMPRESSED };
}

static bool inflate_exactly(const void *packed, size_t packed_size, void *bytes, size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool is_done =
		decompressor && libdeflate_zlib_decompress(decompressor, packed, packed_size, bytes,
							   size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	return is_done;
}

bool dwarf_unpack_section(const struct named_section *source, char *bytes)
{
	size_t size = source->full_size;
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
		if (!dwarf_unpack_section(&sections[i], file + offset))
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

/* Each section is the first byte of the file, until its data is pointed elsewhere. libdw asks for
 * the raw data or the converted one, depending on its version. */
Elf *dwarf_elf_over(const char *const *names, const struct cursor *contents, size_t count,
		    char **headers)
{
	static const GElf_Ehdr model = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
						      ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
					 .e_type = ET_REL,
					 .e_machine = ELF_MACHINE };
	size_t names_offset = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(Elf64_Shdr);
	size_t names_size = 1;

	for (size_t i = 0; i < count; i++)
		names_size += strlen(names[i]) + 1;

	char *file = *headers = calloc(1, names_offset + names_size);
	if (!file)
		return NULL;
	*(Elf64_Ehdr *)file = file_header(&model, count + 2);

	Elf64_Shdr *sections = (Elf64_Shdr *)(file + sizeof(Elf64_Ehdr));
	char *name = file + names_offset + 1;
	for (size_t i = 0; i < count; i++) {
		sections[i + 1] = (Elf64_Shdr){ .sh_name = (uint32_t)(name - file - names_offset),
						.sh_type = SHT_PROGBITS,
						.sh_size = 1 };
		name = stpcpy(name, names[i]) + 1;
	}
	sections[count + 1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					    .sh_offset = names_offset,
					    .sh_size = names_size };

	Elf *elf = elf_memory(file, names_offset + names_size);
	for (size_t i = 0; elf && i < count; i++) {
		Elf_Data *converted = elf_getdata(elf_getscn(elf, i + 1), NULL);
		Elf_Data *raw = elf_rawdata(elf_getscn(elf, i + 1), NULL);

		if (!converted || !raw) {
			elf_end(elf);
			return NULL;
		}
		converted->d_buf = raw->d_buf = (void *)contents[i].bytes;
		converted->d_size = raw->d_size = contents[i].size;
	}
	return elf;
}
