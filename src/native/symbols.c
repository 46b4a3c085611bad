#include "native/symbols.h"

#include "base/pool.h"
#include "native/demangle.h"
#include "native/symbol_name.h"
#include "native/symbol_table.h"

enum {
	TABLE_FULL,
	TABLE_DYNAMIC,
	TABLE_COUNT
};

struct symbols {
	const struct image *image;
	const struct debug_search *search;
	struct symbol_table tables[TABLE_COUNT];
	struct pool strings; /* of the latest answer */
	bool is_loaded;
	bool has_hostile_names;
};

struct symbols *symbols_new(const struct image *image, const struct debug_search *search)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));

	if (symbols) {
		symbols->image = image;
		symbols->search = search;
	}
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	for (size_t i = 0; i < TABLE_COUNT; i++)
		symbol_table_clear(&symbols->tables[i]);
	pool_clear(&symbols->strings);
	free(symbols);
}

static bool set_name(struct symbols *symbols, const char *raw, struct native_name *name)
{
	char text[MAX_DEMANGLED_BYTES];
	AUTO_FREE char *stem = strndup(raw, symbol_name_stem(raw));

	if (!stem)
		return false;

	enum demangling result =
		symbols->has_hostile_names ? DEMANGLING_DECLINED : demangle(stem, text);
	symbols->has_hostile_names |= result == DEMANGLING_TIMED_OUT;
	name->name = pool_string(&symbols->strings, result == DEMANGLING_DONE ? text : stem);
	if (name->name && !equals(name->name, raw))
		name->system_name = pool_string(&symbols->strings, raw);
	return name->name;
}

size_t symbols_lookup(struct symbols *symbols, int root_fd, uint64_t address,
		      struct native_name names[MAX_INLINE_DEPTH])
{
	AUTO_FREE char *symbol = NULL;

	(void)root_fd;
	if (!symbols->is_loaded) {
		symbols->tables[TABLE_FULL] = symbol_table_of(symbols->image, SHT_SYMTAB);
		symbols->tables[TABLE_DYNAMIC] = symbol_table_of(symbols->image, SHT_DYNSYM);
		symbols->is_loaded = true;
	}
	pool_clear(&symbols->strings);
	for (size_t i = 0; !symbol && i < TABLE_COUNT; i++)
		symbol = symbol_table_name_at(&symbols->tables[i], address);
	names[0] = (struct native_name){ 0 };
	return symbol && set_name(symbols, symbol, &names[0]);
}

bool symbols_damaged(const struct symbols *symbols)
{
	bool damaged = symbols->has_hostile_names;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		damaged |= symbols->tables[i].damaged;
	return damaged;
}
