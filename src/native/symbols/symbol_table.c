#include "native/symbols/symbol_table.h"

#include "native/symbols/symbol_name.h"

#define MAX_SYMBOLS (1 << 23)
#define MAX_NAME_BYTES 65536
#define MAX_ALIASES 256
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_HASH_CHAIN 65536
#define MAX_VISITED_NAME_BYTES (256 << 20)
#define ENTRIES_PER_READ 1024

struct candidate {
	char *name;
	Elf64_Sym entry;
};

/* A symbol in a section of code. */
struct landmark {
	uint64_t address;
	uint64_t size;
	uint64_t section_end;
	uint32_t number;
	bool is_code; /* and not a table in between */
};

typedef VECTOR(struct landmark) landmark_list;

static void use_section(struct symbol_table *table, const GElf_Shdr *entries)
{
	GElf_Shdr names;

	if (entries->sh_entsize != sizeof(Elf64_Sym) ||
	    !gelf_getshdr(elf_getscn(image_elf(table->image), entries->sh_link), &names) ||
	    names.sh_type != SHT_STRTAB) {
		table->damaged = true;
		return;
	}
	table->entries_offset = entries->sh_offset;
	table->entry_count = entries->sh_size / sizeof(Elf64_Sym);
	table->names_offset = names.sh_offset;
	table->names_size = names.sh_size;
}

/* The hash table's last chain ends at the last symbol, with an odd word. */
static uint64_t count_by_gnu_hash(const struct image *image, uint64_t address)
{
	struct {
		uint32_t bucket_count, first_hashed, bloom_words, bloom_shift;
	} header;
	uint32_t last = 0;
	uint32_t word = 0;

	if (!image_read(image, address, &header, sizeof(header)) ||
	    header.bucket_count > MAX_SYMBOLS)
		return 0;

	uint64_t buckets_at = address + sizeof(header) + header.bloom_words * sizeof(uint64_t);
	size_t size = header.bucket_count * sizeof(word);
	AUTO_FREE uint32_t *buckets = malloc(size);
	if (!buckets || !image_read(image, buckets_at, buckets, size))
		return 0;
	for (uint32_t i = 0; i < header.bucket_count; i++)
		last = MAX(last, buckets[i]);
	if (last < header.first_hashed)
		return 0;
	for (int i = 0; i < MAX_HASH_CHAIN && !(word & 1); i++, last++) {
		if (!image_read(image,
				buckets_at + size + (last - header.first_hashed) * sizeof(word),
				&word, sizeof(word)))
			return 0;
	}
	return last;
}

static void use_dynamic_entry(struct symbol_table *table, const Elf64_Dyn *entry)
{
	uint64_t value = entry->d_un.d_val;
	uint32_t sizes[2];

	if (entry->d_tag == DT_SYMTAB)
		image_file_offset(table->image, value, 0, &table->entries_offset);
	else if (entry->d_tag == DT_STRTAB)
		image_file_offset(table->image, value, 0, &table->names_offset);
	else if (entry->d_tag == DT_STRSZ)
		table->names_size = value;
	else if (entry->d_tag == DT_HASH && image_read(table->image, value, sizes, sizeof(sizes)))
		table->entry_count = sizes[1];
}

/* A file runs without section headers, and they are the first thing that truncation takes. */
static void use_dynamic_segment(struct symbol_table *table)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	GElf_Phdr segment = { 0 };
	uint64_t gnu_hash = 0;

	for (int i = 0; segment.p_type != PT_DYNAMIC; i++) {
		if (!gelf_getphdr(image_elf(table->image), i, &segment))
			return;
	}

	size_t size = MIN(segment.p_filesz, sizeof(entries));
	if (!image_read_file(table->image, segment.p_offset, entries, size))
		return;
	for (size_t i = 0; i < size / sizeof(*entries) && entries[i].d_tag != DT_NULL; i++) {
		use_dynamic_entry(table, &entries[i]);
		if (entries[i].d_tag == DT_GNU_HASH)
			gnu_hash = entries[i].d_un.d_ptr;
	}
	if (!table->entries_offset || !table->names_offset)
		table->entry_count = 0;
	else if (!table->entry_count && gnu_hash)
		table->entry_count = count_by_gnu_hash(table->image, gnu_hash);
}

static bool lost_its_sections(Elf *elf)
{
	GElf_Ehdr file;
	GElf_Shdr header;

	return gelf_getehdr(elf, &file) && file.e_shoff &&
	       !gelf_getshdr(elf_nextscn(elf, NULL), &header);
}

struct symbol_table symbol_table_of(const struct image *image, uint32_t type)
{
	struct symbol_table table = { .image = image };
	GElf_Shdr header;

	if (!image || gelf_getclass(image_elf(image)) != ELFCLASS64)
		return table;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image_elf(image), section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			use_section(&table, &header);
			break;
		}
	}
	table.damaged |= lost_its_sections(image_elf(image));
	if (type == SHT_DYNSYM && table.entry_count == 0)
		use_dynamic_segment(&table);
	if (table.entry_count > MAX_SYMBOLS) {
		table.entry_count = 0;
		table.damaged = true;
	}
	return table;
}

void symbol_table_clear(struct symbol_table *table)
{
	range_index_clear(&table->functions);
	range_index_clear(&table->labels);
	*table = (struct symbol_table){ 0 };
}

static bool read_entries(struct symbol_table *table, uint64_t first, size_t count,
			 Elf64_Sym *entries)
{
	if (first < table->entry_count &&
	    image_read_file(table->image, table->entries_offset + first * sizeof(*entries), entries,
			    count * sizeof(*entries)))
		return true;
	table->damaged = true;
	return false;
}

static char *read_name(struct symbol_table *table, uint64_t offset)
{
	for (size_t size = 256; offset < table->names_size && size <= MAX_NAME_BYTES; size *= 16) {
		size_t available = MIN(size, table->names_size - offset);
		AUTO_FREE char *name = malloc(available);

		if (!name)
			return NULL;
		if (!image_read_file(table->image, table->names_offset + offset, name, available))
			break;
		if (memchr(name, '\0', available)) {
			*strchrnul(name, '@') = '\0';
			return *name ? TAKE(name) : NULL;
		}
	}
	table->damaged = true;
	return NULL;
}

/* A function of unstated size is known to hold its first byte, and no more. */
static uint64_t code_size(const Elf64_Sym *entry)
{
	if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
		return 0;
	switch (ELF64_ST_TYPE(entry->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
		return MAX(entry->st_size, 1);
	case STT_NOTYPE:
		return entry->st_size;
	default:
		return 0;
	}
}

static void index_functions(struct symbol_table *table)
{
	Elf64_Sym entries[ENTRIES_PER_READ];

	table->is_indexed = true;
	for (uint32_t first = 0; first < table->entry_count; first += ENTRIES_PER_READ) {
		size_t count = MIN(ENTRIES_PER_READ, table->entry_count - first);

		if (!read_entries(table, first, count, entries))
			return;
		for (uint32_t i = 0; i < count; i++) {
			if (!range_index_add(&table->functions, entries[i].st_value,
					     code_size(&entries[i]), first + i))
				return;
		}
	}
}

static bool is_bound(const struct candidate *candidate, int binding)
{
	return ELF64_ST_BIND(candidate->entry.st_info) == binding;
}

/* Exported names come first, so that a function is called the same with and without a debug file.
 */
static bool is_better(const struct candidate *left, const struct candidate *right)
{
	uint64_t left_size = left->entry.st_size;
	uint64_t right_size = right->entry.st_size;

	if (left_size != right_size)
		return right_size == 0 || (left_size != 0 && left_size < right_size);
	if (is_bound(left, STB_LOCAL) != is_bound(right, STB_LOCAL))
		return is_bound(right, STB_LOCAL);

	int order = symbol_name_compare(left->name, right->name);
	if (order == 0)
		order = is_bound(left, STB_WEAK) - is_bound(right, STB_WEAK);
	return (order ? order : strcmp(left->name, right->name)) < 0;
}

/* Annotations, such as annobin's, are labels whose names begin with a dot. */
static bool is_annotation(const struct candidate *candidate)
{
	return !candidate->entry.st_size && candidate->name[0] == '.';
}

static struct candidate best_at(struct symbol_table *table, struct range_index *index,
				uint64_t address)
{
	struct range_search search = range_index_search(index, address);
	struct candidate best = { 0 };
	const struct range *range;

	for (int i = 0; i < MAX_ALIASES && (range = range_search_next(&search)); i++) {
		struct candidate next;

		if (!read_entries(table, range->value, 1, &next.entry))
			continue;
		next.name = read_name(table, next.entry.st_name);
		if (next.name && !is_annotation(&next) && (!best.name || is_better(&next, &best))) {
			free(best.name);
			best = next;
		} else {
			free(next.name);
		}
	}
	return best;
}

char *symbol_table_name_at(struct symbol_table *table, uint64_t address)
{
	if (!table->is_indexed)
		index_functions(table);
	return best_at(table, &table->functions, address).name;
}

static bool is_mapping_symbol(const struct symbol_table *table, const Elf64_Sym *entry)
{
	char start[3];

	return entry->st_info == ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE) && !entry->st_size &&
	       image_read_file(table->image, table->names_offset + entry->st_name, start,
			       sizeof(start)) &&
	       symbol_name_is_mapping(start);
}

static bool describe_landmark(const struct symbol_table *table, const Elf64_Sym *entry,
			      struct landmark *landmark)
{
	int type = ELF64_ST_TYPE(entry->st_info);
	GElf_Shdr section;

	if (entry->st_shndx >= SHN_LORESERVE || type == STT_SECTION ||
	    !gelf_getshdr(elf_getscn(image_elf(table->image), entry->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    entry->st_value - section.sh_addr >= section.sh_size || is_mapping_symbol(table, entry))
		return false;
	*landmark = (struct landmark){
		.address = entry->st_value,
		.size = entry->st_size,
		.section_end = section.sh_addr + section.sh_size,
		.is_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE,
	};
	return true;
}

/* False unless they are all there. `strip -x` leaves a table without its local symbols. */
static bool list_landmarks(struct symbol_table *table, landmark_list *landmarks)
{
	Elf64_Sym entries[ENTRIES_PER_READ];
	struct landmark landmark;
	bool has_locals = false;

	for (uint32_t first = 0; first < table->entry_count; first += ENTRIES_PER_READ) {
		size_t count = MIN(ENTRIES_PER_READ, table->entry_count - first);

		if (!read_entries(table, first, count, entries))
			return false;
		for (uint32_t i = 0; i < count; i++) {
			if (!describe_landmark(table, &entries[i], &landmark))
				continue;
			landmark.number = first + i;
			if (!vector_push(landmarks, landmark))
				return false;
			has_locals |= ELF64_ST_BIND(entries[i].st_info) == STB_LOCAL;
		}
	}
	return has_locals;
}

/* By address, and there the largest first. */
static int compare_landmarks(const void *left_item, const void *right_item)
{
	const struct landmark *left = left_item, *right = right_item;

	if (left->address != right->address)
		return left->address < right->address ? -1 : 1;
	return (left->size < right->size) - (left->size > right->size);
}

/* A label inside a function of known size says nothing about what follows that function. */
static void index_labels(struct symbol_table *table, landmark_list *landmarks)
{
	uint64_t covered_to = 0;
	size_t next = 0;

	vector_sort(landmarks, compare_landmarks);
	vector_for_each(landmark, landmarks) {
		uint64_t end = landmark->section_end;

		covered_to = MAX(covered_to, landmark->address + landmark->size);
		while (next < landmarks->count &&
		       landmarks->items[next].address <= landmark->address)
			next++;
		if (next < landmarks->count)
			end = MIN(end, landmarks->items[next].address);
		if (landmark->is_code && covered_to == landmark->address &&
		    !range_index_add(&table->labels, landmark->address, end - landmark->address,
				     landmark->number))
			return;
	}
}

char *symbol_table_label_at(struct symbol_table *table, uint64_t address, uint64_t *start)
{
	if (!table->has_label_index) {
		landmark_list landmarks = { 0 };

		table->has_label_index = true;
		if (list_landmarks(table, &landmarks))
			index_labels(table, &landmarks);
		vector_free(&landmarks);
	}

	struct candidate best = best_at(table, &table->labels, address);
	*start = best.entry.st_value;
	return best.name;
}

char *symbol_table_name_of(struct symbol_table *table, uint64_t number)
{
	Elf64_Sym entry;

	return read_entries(table, number, 1, &entry) ? read_name(table, entry.st_name) : NULL;
}

void symbol_table_visit(struct symbol_table *table,
			void (*visit)(void *context, const struct function_symbol *symbol),
			void *context)
{
	size_t size = MIN(table->names_size, MAX_VISITED_NAME_BYTES);
	AUTO_FREE char *names = table->entry_count ? calloc(size + 1, 1) : NULL;
	Elf64_Sym entries[ENTRIES_PER_READ];

	if (!names || !image_read_file(table->image, table->names_offset, names, size))
		return;
	for (uint32_t first = 0; first < table->entry_count; first += ENTRIES_PER_READ) {
		size_t count = MIN(ENTRIES_PER_READ, table->entry_count - first);

		if (!read_entries(table, first, count, entries))
			return;
		for (const Elf64_Sym *entry = entries; entry < entries + count; entry++) {
			int type = ELF64_ST_TYPE(entry->st_info);
			char *name = names + MIN(entry->st_name, size);
			size_t length = strnlen(name, MAX_NAME_BYTES);

			if (type == STT_NOTYPE || !code_size(entry) || length == MAX_NAME_BYTES)
				continue;
			*strchrnul(name, '@') = '\0';
			visit(context, &(struct function_symbol){ name, entry->st_value,
								  type == STT_GNU_IFUNC });
		}
	}
}
