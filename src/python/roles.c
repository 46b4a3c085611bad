#include "python/roles.h"

#include "native/symbol_name.h"
#include "python/machine_code.h"

#define MAX_PARTS 32
#define MAX_CALLEES 64

/* Whatever else PyGC_Collect() calls, directly or through one wrapper, is smaller or exported. */
#define MIN_COLLECTOR_BYTES 700
#define MAX_COLLECTOR_DEPTH 2

bool code_parts_hold(const code_parts *parts, uint64_t address)
{
	vector_for_each(part, parts) {
		if (address - part->address < part->size)
			return true;
	}
	return false;
}

static void add_part(code_parts *parts, struct image_symbol part, size_t limit)
{
	if (parts->count < limit && !code_parts_hold(parts, part.address))
		(void)vector_push(parts, part);
}

struct function_list {
	Elf *elf;
	Elf_Data *entries;
	size_t names;
	int next;
};

static struct function_list functions_in(const struct image *image, const char *table)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, table, &header);

	if (!section)
		return (struct function_list){ 0 };
	return (struct function_list){ image_elf(image), elf_getdata(section, NULL), header.sh_link,
				       0 };
}

static bool next_function(struct function_list *list, GElf_Sym *entry)
{
	while (list->entries && gelf_getsym(list->entries, list->next++, entry)) {
		if (GELF_ST_TYPE(entry->st_info) == STT_FUNC && entry->st_shndx != SHN_UNDEF)
			return true;
	}
	return false;
}

/* Adds the function of that name, its parts and its clones. False if the file names none. */
static bool add_named(const struct image *image, const char *stem, code_parts *parts)
{
	struct function_list list = functions_in(image, ".symtab");
	GElf_Sym entry;

	while (next_function(&list, &entry)) {
		const char *name = elf_strptr(list.elf, list.names, entry.st_name);

		if (name && starts_with(name, stem) && symbol_name_stem(name) == strlen(stem))
			add_part(parts, (struct image_symbol){ entry.st_value, entry.st_size },
				 MAX_PARTS);
	}
	return parts->count > 0;
}

static bool is_exported(const struct image *image, uint64_t address)
{
	struct function_list list = functions_in(image, ".dynsym");
	GElf_Sym entry;

	while (next_function(&list, &entry)) {
		if (entry.st_value == address)
			return true;
	}
	return false;
}

/* A tail call arrives with only a return address on the stack. A jump to another part of the same
 * function brings the whole frame along. */
static bool continues_frame(struct cfi *cfi, uint64_t target)
{
	struct recovery cfa = cfi_rule_at(cfi, target, false)->cfa;

	return cfa.kind == RECOVER_SUM && (cfa.base != REGISTER_SP || cfa.offset > WORD_BYTES);
}

static void add_with_parts(const struct image *image, struct cfi *cfi, struct image_symbol function,
			   code_parts *parts)
{
	branches exits = { 0 };
	struct image_symbol part;

	add_part(parts, function, MAX_PARTS);
	python_code_find_exits(image, function, &exits);
	vector_for_each(branch, &exits) {
		if (!branch->is_call && !code_parts_hold(parts, branch->target) &&
		    cfi_function_at(cfi, branch->target, &part) &&
		    continues_frame(cfi, branch->target))
			add_part(parts, part, MAX_PARTS);
	}
	vector_free(&exits);
}

void python_find_evaluator(const struct image *image, struct cfi *cfi, const char *evaluator,
			   code_parts *parts)
{
	struct image_symbol function;

	/* A symbol table may have been stripped of its local names only. */
	if (add_named(image, evaluator, parts) && parts->count > 1)
		return;
	if (image_find_symbol(image, evaluator, &function))
		add_with_parts(image, cfi, function, parts);
}

/* Adds the unexported functions that `caller` calls. */
static void add_callees(const struct image *image, struct cfi *cfi, struct image_symbol caller,
			code_parts *callees)
{
	code_parts parts = { 0 };
	branches exits = { 0 };
	struct image_symbol callee;

	add_with_parts(image, cfi, caller, &parts);
	vector_for_each(part, &parts)
		python_code_find_exits(image, *part, &exits);
	vector_for_each(branch, &exits) {
		if (callees->count < MAX_CALLEES && !code_parts_hold(&parts, branch->target) &&
		    cfi_function_at(cfi, branch->target, &callee) &&
		    callee.address == branch->target && !is_exported(image, callee.address))
			add_part(callees, callee, MAX_CALLEES);
	}
	vector_free(&exits);
	vector_free(&parts);
}

/* The largest of the nearest functions that are large enough; of size 0 if there is none. */
static struct image_symbol find_large_callee(const struct image *image, struct cfi *cfi,
					     struct image_symbol root)
{
	struct image_symbol largest = { 0 };
	code_parts reached = { 0 };
	size_t visited = 0;

	add_part(&reached, root, MAX_CALLEES);
	for (int depth = 0; depth < MAX_COLLECTOR_DEPTH && !largest.size; depth++) {
		for (size_t level_end = reached.count; visited < level_end; visited++)
			add_callees(image, cfi, reached.items[visited], &reached);
		for (size_t i = visited; i < reached.count; i++) {
			if (reached.items[i].size >= MAX(MIN_COLLECTOR_BYTES, largest.size))
				largest = reached.items[i];
		}
	}
	vector_free(&reached);
	return largest;
}

void python_find_collector(const struct image *image, struct cfi *cfi, code_parts *parts)
{
	static const char *const names[] = { "gc_collect_main", "_PyGC_Collect", "collect" };
	struct image_symbol entry;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (add_named(image, names[i], parts))
			return;
	}
	if (!image_find_symbol(image, "PyGC_Collect", &entry))
		return;

	struct image_symbol collector = find_large_callee(image, cfi, entry);
	if (collector.size)
		add_with_parts(image, cfi, collector, parts);
}
