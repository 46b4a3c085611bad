#include "python/interpreter/roles.h"

#include "native/exits.h"
#include "native/symbols/symbol_name.h"
#include "native/unwind/frame_program.h"
#include "python/interpreter/machine_code.h"
#include "python/interpreter/stored_pointer.h"

#define MAX_PARTS 32
#define MAX_REACHED 64
#define MAX_CALLS 1024

/* Whatever else PyGC_Collect() calls, directly or through one wrapper, is smaller or exported. */
#define MIN_COLLECTOR_BYTES 700
#define MAX_COLLECTOR_DEPTH 2
#define MAX_TRIGGER_DEPTH 4
#define MAX_CONSTRUCTOR_DEPTH 2

/* Of `tp_methods`, from the end of a type's PyObject; and the size of each of its entries. */
#define TYPE_METHODS_OFFSET 216
#define METHOD_BYTES 32
#define MAX_METHODS 16

/* Many times what any interpreter needs, since a file can be made to waste time. */
#define MAX_DECODED_BYTES (1 << 20)

/* One look through a file's machine code. */
struct survey {
	const struct image *image;
	struct cfi *cfi;
	uint64_t decoded_bytes;
	VECTOR(uint64_t) exports; /* sorted */
};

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

static void list_exports(struct survey *survey)
{
	struct function_list list = functions_in(survey->image, ".dynsym");
	GElf_Sym entry;

	while (next_function(&list, &entry) && vector_push(&survey->exports, entry.st_value))
		;
	vector_sort(&survey->exports, compare_words);
}

static bool is_exported(const struct survey *survey, uint64_t address)
{
	return survey->exports.count &&
	       bsearch(&address, survey->exports.items, survey->exports.count, sizeof(address),
		       compare_words);
}

static void find_exits(struct survey *survey, struct image_symbol code, branches *exits)
{
	if (code.size > MAX_DECODED_BYTES - survey->decoded_bytes)
		return;
	survey->decoded_bytes += code.size;
	exits_find(survey->image, code, exits);
}

static void add_with_parts(struct survey *survey, struct image_symbol function, code_parts *parts)
{
	branches exits = { 0 };
	struct image_symbol part;

	add_part(parts, function, MAX_PARTS);
	find_exits(survey, function, &exits);
	vector_for_each(branch, &exits) {
		if (!branch->is_call && !code_parts_hold(parts, branch->target) &&
		    cfi_function_at(survey->cfi, branch->target, &part) &&
		    rule_continues_frame(cfi_rule_at(survey->cfi, branch->target, false)))
			add_part(parts, part, MAX_PARTS);
	}
	vector_free(&exits);
}

void python_find_evaluator(const struct image *image, struct cfi *cfi, const char *evaluator,
			   code_parts *parts)
{
	struct survey survey = { .image = image, .cfi = cfi };
	struct image_symbol function;

	/* A symbol table may have been stripped of its local names only. */
	if (add_named(image, evaluator, parts) && parts->count > 1)
		return;
	if (image_find_symbol(image, evaluator, &function))
		add_with_parts(&survey, function, parts);
}

/* Appends the calls and tail calls of a function and its split-off parts. */
static void find_calls(struct survey *survey, struct image_symbol function, branches *calls)
{
	code_parts parts = { 0 };
	branches exits = { 0 };

	add_with_parts(survey, function, &parts);
	vector_for_each(part, &parts)
		find_exits(survey, *part, &exits);
	vector_for_each(branch, &exits) {
		if (calls->count < MAX_CALLS && !code_parts_hold(&parts, branch->target))
			(void)vector_push(calls, *branch);
	}
	vector_free(&exits);
	vector_free(&parts);
}

/* A breadth-first search through the unexported functions that one function calls. */
struct call_search {
	struct survey *survey;
	code_parts reached;
	size_t level_start; /* where those begin that were reached last */
};

static struct call_search search_from(struct survey *survey, const char *root)
{
	struct call_search search = { .survey = survey };
	struct image_symbol function;

	if (image_find_symbol(survey->image, root, &function))
		add_part(&search.reached, function, MAX_REACHED);
	return search;
}

static void search_deeper(struct call_search *search)
{
	branches calls = { 0 };
	struct image_symbol callee;

	for (; search->level_start < search->reached.count; search->level_start++)
		find_calls(search->survey, search->reached.items[search->level_start], &calls);
	vector_for_each(call, &calls) {
		if (cfi_function_at(search->survey->cfi, call->target, &callee) &&
		    callee.address == call->target && !is_exported(search->survey, callee.address))
			add_part(&search->reached, callee, MAX_REACHED);
	}
	vector_free(&calls);
}

/* The largest of the nearest functions that are large enough; of size 0 if there is none. */
static struct image_symbol find_requested_collector(struct survey *survey)
{
	struct call_search search = search_from(survey, "PyGC_Collect");
	struct image_symbol largest = { 0 };

	for (int depth = 0; depth < MAX_COLLECTOR_DEPTH && !largest.size; depth++) {
		search_deeper(&search);
		for (size_t i = search.level_start; i < search.reached.count; i++) {
			if (search.reached.items[i].size >= MAX(MIN_COLLECTOR_BYTES, largest.size))
				largest = search.reached.items[i];
		}
	}
	vector_free(&search.reached);
	return largest;
}

/* Whether three in four of the calls in `some` have a target that one in `others` has too. */
static bool mostly_among(const branches *some, const branches *others)
{
	size_t shared = 0;

	vector_for_each(call, some) {
		size_t i = 0;

		while (i < others->count && others->items[i].target != call->target)
			i++;
		shared += i < others->count;
	}
	return some->count && 4 * shared >= 3 * some->count;
}

static bool is_clone(struct survey *survey, struct image_symbol function,
		     const branches *original_calls)
{
	branches calls = { 0 };

	if (function.size < MIN_COLLECTOR_BYTES)
		return false;
	find_calls(survey, function, &calls);

	bool is_alike =
		mostly_among(&calls, original_calls) && mostly_among(original_calls, &calls);
	vector_free(&calls);
	return is_alike;
}

/* PyGC_Collect() passes constants, so it may have a clone of the collector to itself. The one that
 * allocation sets off is known by calling the same functions. */
static void add_clones(struct survey *survey, struct image_symbol collector, code_parts *parts)
{
	static const char *const triggers[] = { "_PyObject_GC_Malloc", "_PyObject_GC_New",
						"_Py_HandlePending" };
	branches calls = { 0 };

	find_calls(survey, collector, &calls);
	for (size_t i = 0; i < ARRAY_SIZE(triggers); i++) {
		struct call_search search = search_from(survey, triggers[i]);

		for (int depth = 0; depth < MAX_TRIGGER_DEPTH; depth++)
			search_deeper(&search);
		vector_for_each(function, &search.reached) {
			if (!code_parts_hold(parts, function->address) &&
			    is_clone(survey, *function, &calls))
				add_with_parts(survey, *function, parts);
		}
		vector_free(&search.reached);
	}
	vector_free(&calls);
}

void python_find_collector(const struct image *image, struct cfi *cfi, code_parts *parts)
{
	static const char *const names[] = { "gc_collect_main", "_PyGC_Collect", "collect" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (add_named(image, names[i], parts))
			return;
	}

	struct survey survey = { .image = image, .cfi = cfi };
	list_exports(&survey);

	struct image_symbol collector = find_requested_collector(&survey);
	if (collector.size) {
		add_with_parts(&survey, collector, parts);
		add_clones(&survey, collector, parts);
	}
	vector_free(&survey.exports);
}

/* The function behind a generator's throw(), or 0. */
static uint64_t find_throw_method(const struct image *image, uint32_t header_bytes)
{
	struct image_symbol type;
	char name[sizeof("throw")];

	if (!image_find_symbol(image, "PyGen_Type", &type))
		return 0;

	uint64_t method =
		python_stored_pointer(image, type.address + header_bytes + TYPE_METHODS_OFFSET);
	for (int i = 0; method && i < MAX_METHODS; i++, method += METHOD_BYTES) {
		if (!image_read(image, python_stored_pointer(image, method), name, sizeof(name)))
			break;
		if (memcmp(name, "throw", sizeof(name)) == 0)
			return python_stored_pointer(image, method + WORD_BYTES);
	}
	return 0;
}

static bool is_recursive(struct survey *survey, struct image_symbol function)
{
	code_parts parts = { 0 };
	bool calls_itself = false;

	add_with_parts(survey, function, &parts);
	vector_for_each(part, &parts)
		calls_itself |= python_code_calls(survey->image, *part, function.address);
	vector_free(&parts);
	return calls_itself;
}

/* The method calls a function that calls itself for each generator of the chain. */
void python_find_thrower(const struct image *image, struct cfi *cfi, uint32_t header_bytes,
			 code_parts *parts)
{
	struct survey survey = { .image = image, .cfi = cfi };
	struct call_search search = { .survey = &survey };
	struct image_symbol method;

	if (add_named(image, "_gen_throw", parts) && add_named(image, "gen_throw", parts))
		return;
	if (!cfi_function_at(cfi, find_throw_method(image, header_bytes), &method))
		return;
	list_exports(&survey);
	add_with_parts(&survey, method, parts);
	add_part(&search.reached, method, MAX_REACHED);
	search_deeper(&search);
	for (size_t i = search.level_start; i < search.reached.count; i++) {
		if (is_recursive(&survey, search.reached.items[i]))
			add_with_parts(&survey, search.reached.items[i], parts);
	}
	vector_free(&search.reached);
	vector_free(&survey.exports);
}

struct counter_place python_find_code_counter(const struct image *image, struct cfi *cfi,
					      uint32_t code_version)
{
	struct survey survey = { .image = image, .cfi = cfi };
	struct counter_place counter = { 0 };
	struct image_symbol symbol;

	if (image_find_export(image, "_Py_next_func_version", &symbol))
		return (struct counter_place){ .where = symbol.address };

	/* This calls the constructor, which 3.12 exports too and later versions hide. */
	struct call_search search = search_from(&survey, "PyUnstable_Code_NewWithPosOnlyArgs");
	if (image_find_export(image, "_PyCode_New", &symbol))
		add_part(&search.reached, symbol, MAX_REACHED);
	list_exports(&survey);
	for (size_t i = 0, depth = 0; !counter.where && i < search.reached.count; i++) {
		counter = python_code_copied_counter(image, search.reached.items[i], code_version);
		if (!counter.where && i + 1 == search.reached.count &&
		    depth++ < MAX_CONSTRUCTOR_DEPTH)
			search_deeper(&search);
	}
	vector_free(&search.reached);
	vector_free(&survey.exports);
	return counter;
}
