/* Finding an image's symbols by name. */

#include "base/cursor.h"
#include "native/image.h"

struct symbol_list {
	Elf *elf;
	Elf_Data *entries;
	size_t names;
};

static struct symbol_list symbols_in(const struct image *image, const char *table)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, table, &header);

	if (!section)
		return (struct symbol_list){ 0 };
	return (struct symbol_list){ image_elf(image), elf_getdata(section, NULL), header.sh_link };
}

/* Searches the entries from `first` up to `end`. */
static bool find_among(const struct symbol_list *list, int first, int end, const char *name,
		       struct image_symbol *symbol)
{
	GElf_Sym entry;

	for (int i = first; list->entries && i < end && gelf_getsym(list->entries, i, &entry);
	     i++) {
		if (entry.st_shndx == SHN_UNDEF)
			continue;

		const char *found = elf_strptr(list->elf, list->names, entry.st_name);
		if (!found || !equals(found, name))
			continue;
		if (symbol)
			*symbol = (struct image_symbol){ entry.st_value, entry.st_size };
		return true;
	}
	return false;
}

/* Narrows the search to the name's bucket in the GNU hash table, if the file has a sound one. */
static void narrow_by_hash(const struct image *image, const char *name, int *first, int *end)
{
	Elf_Scn *section = image_section(image, ".gnu.hash", NULL);
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return;

	struct cursor table = cursor_over(data->d_buf, data->d_size);
	size_t bucket_count = cursor_unsigned(&table, sizeof(uint32_t));
	size_t first_hashed = cursor_unsigned(&table, sizeof(uint32_t));
	size_t filter_words = cursor_unsigned(&table, sizeof(uint32_t));
	cursor_take(&table,
		    sizeof(uint32_t) +
			    filter_words * gelf_fsize(image_elf(image), ELF_T_ADDR, 1, EV_CURRENT));

	const uint8_t *buckets = cursor_take(&table, bucket_count * sizeof(uint32_t));
	uint32_t start;
	if (!buckets || !bucket_count)
		return;
	memcpy(&start, buckets + (uint32_t)elf_gnu_hash(name) % bucket_count * sizeof(start),
	       sizeof(start));

	/* The lowest bit of a hash marks the last of its bucket. An empty bucket holds 0. */
	size_t stop = start;
	if (start)
		cursor_take(&table, (start - first_hashed) * sizeof(uint32_t));
	while (start && !table.failed && (stop++, !(cursor_unsigned(&table, sizeof(uint32_t)) & 1)))
		;
	if (table.failed || stop > INT32_MAX)
		return;
	*first = (int)start;
	*end = (int)stop;
}

void image_read_exports(const struct image *image)
{
	struct symbol_list list = symbols_in(image, ".dynsym");

	narrow_by_hash(image, "", &(int){ 0 }, &(int){ 0 });
	if (list.entries)
		elf_getdata(elf_getscn(list.elf, list.names), NULL);
}

bool image_find_export(const struct image *image, const char *name, struct image_symbol *symbol)
{
	int first = 0;
	int end = INT32_MAX;

	narrow_by_hash(image, name, &first, &end);
	if (first == end)
		return false;

	struct symbol_list list = symbols_in(image, ".dynsym");
	return find_among(&list, first, end, name, symbol);
}

bool image_find_symbol(const struct image *image, const char *name, struct image_symbol *symbol)
{
	if (image_find_export(image, name, symbol))
		return true;

	struct symbol_list list = symbols_in(image, ".symtab");
	return find_among(&list, 0, INT32_MAX, name, symbol);
}
