#pragma once

/* A symbol table is an image's .symtab or .dynsym. Only the extents of its functions are held in
 * memory; entries and names are read from the file when they are needed. */

#include "native/image.h"
#include "native/range_index.h"

/* A zeroed table is empty. */
struct symbol_table {
	const struct image *image;
	uint64_t entries_offset;
	uint64_t entry_count;
	uint64_t names_offset;
	uint64_t names_size;
	struct range_index functions;
	struct range_index labels; /* how far each symbol without a size can reach */
	bool is_indexed;
	bool has_label_index;
	bool damaged;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The result is empty if `image` is NULL or has no such table.
 */
struct symbol_table symbol_table_of(const struct image *image, uint32_t type);

void symbol_table_clear(struct symbol_table *table);

/* The name, without its version, of the smallest function that holds `address`; or NULL. The
 * caller frees it. */
char *symbol_table_name_at(struct symbol_table *table, uint64_t address);

/* The same for a symbol of unstated size, as in assembly, which reaches to the next symbol. That
 * holds only in a .symtab, and gives NULL if the table has lost its local symbols. */
char *symbol_table_label_at(struct symbol_table *table, uint64_t address, uint64_t *start);

/* Like symbol_table_name_at(), for the entry that a relocation refers to. */
char *symbol_table_name_of(struct symbol_table *table, uint64_t number);

struct function_symbol {
	const char *name; /* without its version; it lasts only for the call */
	uint64_t address;
	bool is_indirect; /* the address is that of code that chooses an implementation */
};

/* Calls `visit` for each function that the table defines. */
void symbol_table_visit(struct symbol_table *table,
			void (*visit)(void *context, const struct function_symbol *symbol),
			void *context);
