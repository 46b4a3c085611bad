#include "native/symbols/method_tables.h"

#include <stdio.h>

#include "native/symbols/cython_name.h"
#include "native/symbols/python_api.h"
#include "native/symbols/relocated_data.h"
#include "native/symbols/type_slots.h"

#define WORD sizeof(uint64_t)
#define MAX_NAME_BYTES 128
#define MAX_STEPS (1 << 20)
#define MAX_FUNCTIONS (1 << 17)
#define MAX_OBJECT_BYTES (1 << 24)
#define MAX_SPEC_ID 255
#define MAX_SPEC_SLOTS 128

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define IN_NAMES LETTERS "0123456789"
#define IN_OWNERS IN_NAMES ".- "

/* The words of a PyMethodDef, a PyGetSetDef, a PyModuleDef from its name, and a PyType_Spec. */
enum {
	METHOD_FUNCTION = 1,
	METHOD_FLAGS,
	METHOD_DOC,
	METHOD_WORDS
};
enum {
	GETSET_GET = 1,
	GETSET_SET,
	GETSET_WORDS = 5
};
enum {
	MODULE_METHODS = 3,
	MODULE_WORDS = 8
};
enum {
	SPEC_SIZES = 1,
	SPEC_FLAGS,
	SPEC_SLOTS,
	SPEC_WORDS
};

typedef char name_text[MAX_NAME_BYTES];

struct scan {
	struct method_tables *tables;
	const struct image *image;
	enum python_api api;
	struct code_extent code;
	struct relocated_data data;
	bool *is_explained; /* for each word: a record has given its function a name */
	size_t steps;
	bool has_failed;
};

/* A hostile file can make every word an owner of one long table. */
static bool may_step(struct scan *scan)
{
	scan->has_failed |= ++scan->steps > MAX_STEPS;
	return !scan->has_failed;
}

static const uint64_t *words_at(const struct scan *scan, uint64_t address, size_t count)
{
	return relocated_data_at(&scan->data, address, count);
}

static bool is_code(const struct scan *scan, uint64_t word)
{
	return word && word >= scan->code.start && word < scan->code.limit;
}

static bool may_be_function(const struct scan *scan, uint64_t word)
{
	return !word || word == DATA_FOREIGN || is_code(scan, word);
}

static bool is_in_file(const struct scan *scan, uint64_t word)
{
	return word >= sizeof(Elf64_Ehdr) &&
	       image_file_offset(scan->image, word, 1, &(uint64_t){ 0 });
}

static bool read_name(struct scan *scan, uint64_t address, const char *allowed, name_text name)
{
	size_t size = MAX_NAME_BYTES;

	if (!is_in_file(scan, address))
		return false;
	while (may_step(scan) && !image_file_offset(scan->image, address, size, &(uint64_t){ 0 }))
		size--;
	return !scan->has_failed && image_read(scan->image, address, name, size) &&
	       memchr(name, '\0', size) && strspn(name, LETTERS) && !name[strspn(name, allowed)];
}

/* Cython has a second record of each method, which belongs to no table. */
static bool repeats(const char *name, const char *earlier)
{
	const char *dot = strrchr(earlier, '.');

	return equals(name, earlier) || (dot && equals(name, dot + 1));
}

/* `word` points to the function. One that gets two names keeps its entry, with none. */
static void give_name(struct scan *scan, const uint64_t *word, const char *owner, const char *name,
		      const char *ending)
{
	struct method_tables *tables = scan->tables;
	char text[2 * MAX_NAME_BYTES + 16];

	if (!is_code(scan, *word) || !may_step(scan))
		return;
	scan->is_explained[word - scan->data.words.items] = true;
	snprintf(text, sizeof(text), "%s%s%s%s", owner, *owner ? "." : "", cython_skip_fusion(name),
		 ending);

	const char **entry = table_find(&tables->functions, word, WORD);
	if (entry) {
		*entry = *entry && repeats(text, *entry) ? *entry : NULL;
		return;
	}
	entry = table_add(&tables->functions, word, WORD, sizeof(*entry));
	if (!entry || !(*entry = pool_string(&tables->names, text)) ||
	    table_count(&tables->functions) > MAX_FUNCTIONS)
		scan->has_failed = true;
}

static bool is_calling_convention(uint64_t flags)
{
	enum {
		VARARGS = 1,
		KEYWORDS = 2,
		NOARGS = 4,
		ONE = 8,
		BINDING = 0x70,
		FAST = 0x80
	};
	enum {
		WITH_CLASS = 0x200
	};

	switch (flags & ~(uint64_t)BINDING) {
	case VARARGS:
	case VARARGS | KEYWORDS:
	case NOARGS:
	case ONE:
	case FAST:
	case FAST | KEYWORDS:
	case FAST | KEYWORDS | WITH_CLASS:
		return true;
	default:
		return false;
	}
}

static void name_methods(struct scan *scan, const char *owner, uint64_t address)
{
	const uint64_t *method;
	name_text name;

	for (; (method = words_at(scan, address, METHOD_WORDS)) &&
	       method[METHOD_FLAGS] <= UINT16_MAX && read_name(scan, *method, IN_NAMES, name);
	     address += METHOD_WORDS * WORD)
		give_name(scan, &method[METHOD_FUNCTION], owner, name, "");
}

static void name_getsets(struct scan *scan, const char *owner, uint64_t address)
{
	const uint64_t *getset;
	name_text name;

	for (; (getset = words_at(scan, address, GETSET_WORDS)) &&
	       read_name(scan, *getset, IN_NAMES, name);
	     address += GETSET_WORDS * WORD) {
		give_name(scan, &getset[GETSET_GET], owner, name, ".__get__");
		give_name(scan, &getset[GETSET_SET], owner, name, ".__set__");
	}
}

/* Whether the word at `address` is the type in the header of a static object. Its count of
 * references comes before that: 1, or immortal. Without the GIL it is two words before. */
static bool is_object_header(const struct scan *scan, uint64_t address)
{
	const uint64_t *header = words_at(scan, address - WORD, 2);

	if (!header || (header[1] && header[1] != DATA_FOREIGN && !is_in_file(scan, header[1])))
		return false;
	if (header[0])
		return header[0] == 1 ||
		       ((uint32_t)header[0] >= 1U << 29 && header[0] != DATA_FOREIGN);

	const uint64_t *local = words_at(scan, address - 2 * WORD, 1);
	return local && *local >> 32 == UINT32_MAX;
}

static bool are_zero(const uint64_t *words, size_t count)
{
	while (words && count && !words[count - 1])
		count--;
	return !count;
}

static const uint64_t *slot_of_type(const struct scan *scan, uint64_t address,
				    const struct type_slot *slot)
{
	uint8_t position = scan->api == PYTHON_API_2 ? slot->position_in_2 : slot->position;

	if (slot->table)
		address = *words_at(scan, address + slot->table * WORD, 1);
	return position == NO_POSITION || !address ? NULL
						   : words_at(scan, address + position * WORD, 1);
}

static bool is_static_type(const struct scan *scan, uint64_t address)
{
	const uint64_t *type = words_at(scan, address, TYPE_WORDS);

	if (!type || type[TYPE_BASIC_SIZE] > MAX_OBJECT_BYTES ||
	    type[TYPE_ITEM_SIZE] > MAX_OBJECT_BYTES || type[TYPE_FLAGS] > UINT32_MAX ||
	    !are_zero(type + TYPE_BASES, 5) || !are_zero(words_at(scan, address - WORD, 1), 1) ||
	    !is_object_header(scan, address - 2 * WORD))
		return false;
	for (const struct type_slot *slot = type_slots; slot->name; slot++) {
		const uint64_t *word = slot_of_type(scan, address, slot);

		if (word && !may_be_function(scan, *word))
			return false;
	}
	return true;
}

static void try_static_type(struct scan *scan, uint64_t address, const uint64_t *type)
{
	name_text owner;

	if (!is_static_type(scan, address) || !read_name(scan, *type, IN_OWNERS, owner))
		return;
	for (const struct type_slot *slot = type_slots; slot->name; slot++) {
		const uint64_t *word = slot_of_type(scan, address, slot);

		if (word)
			give_name(scan, word, owner, slot->name, "");
	}
	name_methods(scan, owner, type[TYPE_METHODS]);
	name_getsets(scan, owner, type[TYPE_GETSETS]);
}

/* Between a module's header and its name are three words that are filled in at run time. */
static void try_module(struct scan *scan, uint64_t address)
{
	const uint64_t *module = words_at(scan, address, MODULE_WORDS);
	name_text owner;

	if (module && are_zero(words_at(scan, address - 4 * WORD, 4), 4) &&
	    is_object_header(scan, address - 4 * WORD) &&
	    read_name(scan, *module, IN_OWNERS, owner))
		name_methods(scan, owner, module[MODULE_METHODS]);
}

static const char *name_of_spec_slot(uint64_t id)
{
	const struct type_slot *slot = type_slots;

	while (slot->name && slot->spec_id != id)
		slot++;
	return slot->name;
}

/* Each slot is an id and a pointer, and an id of 0 ends them. Gives 0 unless they are sound. */
static size_t count_spec_slots(struct scan *scan, uint64_t address)
{
	for (size_t count = 0; count < MAX_SPEC_SLOTS && may_step(scan); count++) {
		const uint64_t *slot = words_at(scan, address + 2 * count * WORD, 2);

		if (slot && !slot[0])
			return count;
		if (!slot || slot[0] > MAX_SPEC_ID ||
		    (name_of_spec_slot(slot[0]) && !may_be_function(scan, slot[1])))
			break;
	}
	return 0;
}

static void try_type_spec(struct scan *scan, uint64_t address)
{
	const uint64_t *spec = words_at(scan, address, SPEC_WORDS);
	name_text owner;

	/* A negative size adds to that of the base. */
	if (!spec || llabs((int32_t)spec[SPEC_SIZES]) > MAX_OBJECT_BYTES ||
	    spec[SPEC_SIZES] >> 32 > MAX_OBJECT_BYTES || spec[SPEC_FLAGS] > UINT32_MAX)
		return;

	const uint64_t *first = words_at(scan, spec[SPEC_SLOTS], 1);
	size_t count =
		first && *first <= MAX_SPEC_ID ? count_spec_slots(scan, spec[SPEC_SLOTS]) : 0;
	const uint64_t *slots = words_at(scan, spec[SPEC_SLOTS], 2 * count);

	/* The name has a dot, since CPython takes the type's module from it. */
	if (!count || !slots || !read_name(scan, *spec, IN_OWNERS, owner) || !strchr(owner, '.'))
		return;
	for (const uint64_t *slot = slots; slot < slots + 2 * count; slot += 2) {
		const char *name = name_of_spec_slot(slot[0]);

		if (name)
			give_name(scan, &slot[1], owner, name, "");
		else if (slot[0] == SPEC_METHODS)
			name_methods(scan, owner, slot[1]);
		else if (slot[0] == SPEC_GETSETS)
			name_getsets(scan, owner, slot[1]);
	}
}

static void try_owner(struct scan *scan, uint64_t address, const uint64_t *word)
{
	if (!is_in_file(scan, *word))
		return;
	try_static_type(scan, address, word);
	if (scan->api == PYTHON_API_2)
		return;
	try_module(scan, address);
	try_type_spec(scan, address);
}

/* Documentation that is filled in at run time lies beyond the file's bytes. */
static bool may_be_documentation(struct scan *scan, uint64_t address)
{
	uint8_t first;

	if (!is_in_file(scan, address))
		return !address || address >= scan->code.limit;
	return may_step(scan) && image_read(scan->image, address, &first, 1) &&
	       (!first || first == '\n' || (first >= ' ' && first <= '~'));
}

static bool has_method_details(struct scan *scan, const uint64_t *method)
{
	return is_calling_convention(method[METHOD_FLAGS]) &&
	       may_be_documentation(scan, method[METHOD_DOC]);
}

/* Other libraries have tables of names and functions too, and some rows may look like methods. */
static bool is_row_of_other_table(struct scan *scan, uint64_t address)
{
	const uint64_t *row = words_at(scan, address, METHOD_WORDS);
	name_text name;

	return row && is_code(scan, row[METHOD_FUNCTION]) && !has_method_details(scan, row) &&
	       !scan->is_explained[row + METHOD_FUNCTION - scan->data.words.items] &&
	       row[METHOD_FLAGS] <= UINT32_MAX && read_name(scan, *row, IN_NAMES, name);
}

/* A record that only code refers to, as do Cython's functions and the modules of Python 2. */
static void try_lone_method(struct scan *scan, uint64_t address, const uint64_t *method)
{
	name_text name;

	if (words_at(scan, address, METHOD_WORDS) && is_code(scan, method[METHOD_FUNCTION]) &&
	    !scan->is_explained[method + METHOD_FUNCTION - scan->data.words.items] &&
	    has_method_details(scan, method) && read_name(scan, *method, IN_NAMES, name) &&
	    !is_row_of_other_table(scan, address - METHOD_WORDS * WORD) &&
	    !is_row_of_other_table(scan, address + METHOD_WORDS * WORD))
		give_name(scan, &method[METHOD_FUNCTION], "", name, "");
}

/* A function that other data points to has another use, and perhaps another name. */
static void try_other_use(struct scan *scan, uint64_t address, const uint64_t *word)
{
	const char **entry =
		is_code(scan, *word) && !scan->is_explained[word - scan->data.words.items]
			? table_find(&scan->tables->functions, word, WORD)
			: NULL;

	(void)address;
	if (entry)
		*entry = NULL;
}

static void visit_words(struct scan *scan,
			void (*visit)(struct scan *scan, uint64_t address, const uint64_t *word))
{
	vector_for_each(segment, &scan->data.segments) {
		const uint64_t *words = scan->data.words.items + segment->first_word;

		for (size_t i = 0; i < segment->word_count && !scan->has_failed; i++) {
			if (words[i])
				visit(scan, segment->address + i * WORD, &words[i]);
		}
	}
}

void method_tables_load(struct method_tables *tables, const struct symbol_table *dynamic_symbols)
{
	struct scan scan = { .tables = tables,
			     .image = dynamic_symbols->image,
			     .api = python_api_of(dynamic_symbols) };

	if (scan.api == PYTHON_API_NONE)
		return;
	scan.code = image_code_extent(scan.image);
	scan.has_failed = !relocated_data_load(&scan.data, dynamic_symbols) ||
			  !(scan.is_explained = calloc(scan.data.words.count + 1, sizeof(bool)));
	visit_words(&scan, try_owner);
	visit_words(&scan, try_lone_method);
	visit_words(&scan, try_other_use);
	if (scan.has_failed)
		method_tables_clear(tables);
	free(scan.is_explained);
	relocated_data_clear(&scan.data);
}

void method_tables_clear(struct method_tables *tables)
{
	table_clear(&tables->functions);
	pool_clear(&tables->names);
}

const char *method_tables_name(const struct method_tables *tables, uint64_t address)
{
	const char *const *entry = table_find(&tables->functions, &address, sizeof(address));

	return entry ? *entry : NULL;
}
