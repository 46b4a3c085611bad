#include "native/symbols/function_search.h"

#include <ctype.h>
#include <stdio.h>

#include "base/spelling.h"
#include "native/symbols/debug_file.h"
#include "native/symbols/demangle.h"
#include "native/symbols/symbol_name.h"
#include "native/symbols/symbol_table.h"

#define MAX_ENTRIES 1024

struct search {
	const struct image *image;
	const char *wanted;
	char word[64]; /* a part of `wanted` that any mangling of it has as it is */
	struct function_entries *entries;
	struct near_names *near;
	bool has_hostile_names;
};

/* The last identifier before any template arguments. */
static void choose_word(struct search *search)
{
	const char *end = search->wanted + strcspn(search->wanted, "<[(");
	const char *operator_name = strstr(search->wanted, "operator");

	end = operator_name && operator_name < end ? operator_name : end;
	while (end > search->wanted && end[-1] == ':')
		end--;

	const char *start = end;
	while (start > search->wanted && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
		start--;
	snprintf(search->word, sizeof(search->word), "%.*s", (int)(end - start), start);
}

/* Removes what is in brackets of one kind. */
static void remove_enclosed(char *text, char opening, char closing)
{
	char *kept = text;

	for (int depth = 0; *text; text++) {
		depth += *text == opening;
		if (!depth)
			*kept++ = *text;
		depth -= depth && *text == closing;
	}
	*kept = '\0';
}

/* Demangled, without ABI tags and the compiler's suffix. */
static bool readable_name(struct search *search, const char *symbol, char text[MAX_DEMANGLED_BYTES])
{
	AUTO_FREE char *stem =
		search->has_hostile_names ? NULL : strndup(symbol, symbol_name_stem(symbol));
	enum demangling result = stem ? demangle(stem, text) : DEMANGLING_DECLINED;

	search->has_hostile_names |= result == DEMANGLING_TIMED_OUT;
	if (result == DEMANGLING_DONE && strstr(text, "[abi:") && !strstr(search->wanted, "[abi:"))
		remove_enclosed(text, '[', ']');
	/* A thunk only passes the call on. */
	return result == DEMANGLING_DONE && !starts_with(symbol, "_ZT") &&
	       !starts_with(symbol, "_ZG");
}

static bool ends_in_name(const char *text, const char *wanted)
{
	size_t rest = strlen(text) - strlen(wanted);

	return ends_with(text, wanted) && (!rest || text[rest - 1] == ':');
}

static bool matches(struct search *search, const char *symbol)
{
	char text[MAX_DEMANGLED_BYTES];

	if (equals(symbol, search->wanted))
		return true;
	if (!strstr(symbol, search->word))
		return false;

	/* A specialised copy is entered as the function is. A piece that was split off is not. */
	size_t stem = symbol_name_stem(symbol);
	if (strstr(symbol + stem, ".cold") || strstr(symbol + stem, "part"))
		return false;
	if (stem == strlen(search->wanted) && starts_with(symbol, search->wanted))
		return true;
	if (!readable_name(search, symbol, text))
		return false;
	if (!strchr(search->wanted, '<') && !strstr(text, "operator"))
		remove_enclosed(text, '<', '>');
	return ends_in_name(text, search->wanted);
}

static void add_if_wanted(void *context, const struct function_symbol *symbol)
{
	struct search *search = context;
	struct function_entries *entries = search->entries;
	uint64_t offset;

	if (entries->offsets.count == MAX_ENTRIES || !matches(search, symbol->name) ||
	    !image_file_offset(search->image, symbol->address, 1, &offset))
		return;
	entries->has_indirect |= symbol->is_indirect;
	vector_for_each(known, &entries->offsets) {
		if (*known == offset)
			return;
	}
	if (!symbol->is_indirect)
		(void)vector_push(&entries->offsets, offset);
}

static void visit(const struct image *image, uint32_t type,
		  void (*on_symbol)(void *context, const struct function_symbol *symbol),
		  struct search *search)
{
	struct symbol_table table = symbol_table_of(image, type);

	symbol_table_visit(&table, on_symbol, search);
	symbol_table_clear(&table);
}

void function_search(const struct image *image, const char *wanted,
		     const struct file_access *access, const struct debug_search *search,
		     struct function_entries *entries)
{
	struct search state = { .image = image, .wanted = wanted, .entries = entries };

	choose_word(&state);
	visit(image, SHT_DYNSYM, add_if_wanted, &state);
	visit(image, SHT_SYMTAB, add_if_wanted, &state);
	if (!search || entries->offsets.count || entries->has_indirect ||
	    image_section(image, ".symtab", NULL))
		return;

	struct image *separate = debug_file_find(image, access, search).image;
	visit(separate, SHT_SYMTAB, add_if_wanted, &state);
	image_free(separate);
}

static void keep_near(struct near_names *near, const char *name, size_t distance)
{
	size_t place = 0;

	for (size_t i = 0; i < near->count; i++) {
		if (equals(near->names[i].text, name))
			return;
		place += near->names[i].distance <= distance;
	}
	if (place == MAX_NEAR_NAMES || strlen(name) >= sizeof(near->names->text))
		return;
	near->count = MIN(near->count + 1, MAX_NEAR_NAMES);
	memmove(near->names + place + 1, near->names + place,
		(near->count - 1 - place) * sizeof(*near->names));
	memcpy(near->names[place].text, name, strlen(name) + 1);
	near->names[place].distance = distance;
}

static void consider(void *context, const struct function_symbol *symbol)
{
	struct search *search = context;
	char text[MAX_DEMANGLED_BYTES];
	const char *name = symbol->name;
	struct spelling spelling = { .typed = search->wanted };

	if (!starts_with(search->wanted, "_Z") && readable_name(search, name, text)) {
		remove_enclosed(text, '<', '>');
		name = text;
	}

	const char *scope_end = strchr(search->wanted, ':') ? NULL : strrchr(name, ':');
	const char *compared = scope_end ? scope_end + 1 : name;
	spelling_consider(&spelling, compared);
	if (spelling.best)
		keep_near(search->near, name, spelling_distance(search->wanted, compared));
}

void function_search_near(const struct image *image, const char *wanted, struct near_names *near)
{
	struct search search = { .image = image, .wanted = wanted, .near = near };

	visit(image, SHT_DYNSYM, consider, &search);
	visit(image, SHT_SYMTAB, consider, &search);
}
