#include "native/symbols/kernel_symbols.h"

#include <errno.h>
#include <stdio.h>

#include "base/pool.h"
#include "bpf/arch/arch.h"
#include "native/symbols/kernel_query.h"
#include "native/symbols/symbol_name.h"

#define NO_NAME UINT32_MAX
#define NO_MODULE UINT16_MAX
#define OWN_LIST "/proc/kallsyms"
#define HIDDEN_FUNCTION "0000000000000000 T "

/* The list gives no sizes, so what is not a function is kept too: it ends the one before it. */
struct kernel_symbol {
	uint64_t address;
	uint32_t name; /* an offset into `names` */
	uint16_t module;
	bool is_code;
};

struct kernel_symbols {
	struct kernel_query *query; /* if set, the rest is not used */
	VECTOR(struct kernel_symbol) sorted;
	VECTOR(char) names;
	struct pool modules;
	uint64_t text_end;
};

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vector_free(&symbols->sorted);
	vector_free(&symbols->names);
	pool_clear(&symbols->modules);
	kernel_query_free(symbols->query);
	free(symbols);
}

/* Not padding before a function, nor the edge of a section. */
static bool is_function(const char *name)
{
	if (name[0] != '_')
		return name[0] != '\0' && !symbol_name_is_mapping(name);
	return !starts_with(name, "__pfx_") && !starts_with(name, "__cfi_") &&
	       !ends_with(name, "_text_start") && !ends_with(name, "_text_end") &&
	       !equals(name, "_text") && !equals(name, "_stext") && !equals(name, "_etext");
}

/* A line is "ADDRESS TYPE NAME", and then "\t[MODULE]" unless it is the kernel's own. */
static bool add_line(struct kernel_symbols *symbols, char *line)
{
	char *rest;
	struct kernel_symbol symbol = { strtoull(line, &rest, 16), NO_NAME, NO_MODULE, false };

	if (symbol.address == 0 || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return true;

	char *name = rest + 3;
	char *end = name + strcspn(name, "\t\n");
	if (starts_with(end, "\t[")) {
		uint32_t module = pool_intern(&symbols->modules, end + 2, strcspn(end + 2, "]\n"));

		if (module >= NO_MODULE)
			return false;
		symbol.module = (uint16_t)module;
	}
	*end = '\0';
	if (symbol.module == NO_MODULE && equals(name, "_etext"))
		symbols->text_end = symbol.address;
	symbol.is_code = strchr("tTwW", rest[1]);
	if (symbol.is_code && is_function(name)) {
		size_t length = symbol_name_stem(name);

		name[length] = '\0';
		symbol.name = (uint32_t)symbols->names.count;
		if (!vector_append(&symbols->names, name, length + 1))
			return false;
	}
	return vector_push(&symbols->sorted, symbol);
}

static int compare_addresses(const void *left, const void *right)
{
	uint64_t left_address = ((const struct kernel_symbol *)left)->address;
	uint64_t right_address = ((const struct kernel_symbol *)right)->address;

	return (left_address > right_address) - (left_address < right_address);
}

/* The kernel's own symbols, which are most of them, come first and in order. */
static void sort(struct kernel_symbols *symbols)
{
	struct kernel_symbol *items = symbols->sorted.items;
	size_t count = symbols->sorted.count;
	size_t settled = 1;
	uint64_t lowest = UINT64_MAX;

	while (settled < count && items[settled - 1].address <= items[settled].address)
		settled++;
	for (size_t i = settled; i < count; i++)
		lowest = MIN(lowest, items[i].address);
	while (settled > 0 && items[settled - 1].address > lowest)
		settled--;
	qsort(items + settled, count - settled, sizeof(*items), compare_addresses);
}

static struct error *read_list(struct kernel_symbols *symbols, FILE *file, const char *path)
{
	char line[1024]; /* names stop at 512 bytes */
	bool may_ask = equals(path, OWN_LIST);

	while (fgets_unlocked(line, sizeof(line), file)) {
		if (symbols->names.count == 0 && starts_with(line, HIDDEN_FUNCTION))
			break;
		if (!add_line(symbols, line))
			return error_oom();
		/* The kernel would answer even where it is set to hide its addresses, so it is
		 * asked only once the list has shown one. */
		if (may_ask && symbols->names.count > 0) {
			may_ask = false;
			symbols->query = kernel_query_open();
			if (symbols->query)
				return NULL;
		}
	}
	if (ferror(file))
		return error_system(errno, NULL, "cannot read %s", path);
	if (symbols->names.count == 0)
		return error_new(EPERM,
				 "run as root or with CAP_SYSLOG, and with the sysctl "
				 "kernel.kptr_restrict at 0 or 1",
				 "%s hides the kernel's addresses", path);
	sort(symbols);
	return NULL;
}

struct error *kernel_symbols_load(const char *path, struct kernel_symbols **out)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return error_system(errno, "mount /proc, on a kernel built with CONFIG_KALLSYMS",
				    "cannot open %s", path);

	struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));
	struct error *error = symbols ? read_list(symbols, file, path) : error_oom();
	fclose(file);
	if (error)
		kernel_symbols_free(symbols);
	else
		*out = symbols;
	return error;
}

bool kernel_symbols_are_listed(const struct kernel_symbols *symbols)
{
	return symbols && !symbols->query;
}

static size_t count_up_to(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t low = 0;

	for (size_t high = symbols->sorted.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (symbols->sorted.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The plainest function name among the symbols at the address of the last of `count`. */
static const struct kernel_symbol *best_alias(const struct kernel_symbols *symbols, size_t count)
{
	const struct kernel_symbol *items = symbols->sorted.items;
	const struct kernel_symbol *best = NULL;
	const char *names = symbols->names.items;

	for (size_t i = count; i-- > 0 && items[i].address == items[count - 1].address;) {
		if (items[i].name != NO_NAME &&
		    (!best || symbol_name_compare(names + items[i].name, names + best->name) <= 0))
			best = &items[i];
	}
	return best;
}

/* `next` is the first symbol above `address`, or NULL. */
static bool reaches(const struct kernel_symbols *symbols, const struct kernel_symbol *symbol,
		    const struct kernel_symbol *next, uint64_t address)
{
	bool in_same_page = address / PAGE_BYTES == symbol->address / PAGE_BYTES;

	if (symbol->module == NO_MODULE)
		return address < symbols->text_end;

	/* Generated code is packed together and comes and goes, so the list does not show where a
	 * function ends. A module's code is in one piece, in pages of its own. */
	const char *module = pool_bytes(&symbols->modules, symbol->module);
	if (equals(module, "bpf") || starts_with(module, "__builtin__"))
		return false;
	return in_same_page || (next && next->module == symbol->module && next->is_code);
}

static const char *find_in_list(const struct kernel_symbols *symbols, uint64_t address,
				const char **module)
{
	size_t count = count_up_to(symbols, address);
	const struct kernel_symbol *symbol = best_alias(symbols, count);
	const struct kernel_symbol *next =
		count < symbols->sorted.count ? &symbols->sorted.items[count] : NULL;

	*module = NULL;
	if (!symbol || !reaches(symbols, symbol, next, address))
		return NULL;
	if (symbol->module != NO_MODULE)
		*module = pool_bytes(&symbols->modules, symbol->module);
	return symbols->names.items + symbol->name;
}

const char *kernel_symbols_lookup(const struct kernel_symbols *symbols, uint64_t address,
				  const char **module)
{
	if (!symbols->query)
		return find_in_list(symbols, address, module);

	const char *name = kernel_query_name(symbols->query, address, module);
	if (name && is_function(name))
		return name;
	*module = NULL;
	return NULL;
}
