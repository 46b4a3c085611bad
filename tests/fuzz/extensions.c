/* The targets that name the code of Python's extensions. */

#include "fuzz.h"
#include "native/symbols/cython_lines.h"
#include "native/symbols/cython_name.h"
#include "native/symbols/method_tables.h"

#define PROBED_LINES 16

bool fuzz_method_tables(const uint8_t *bytes, size_t size)
{
	struct method_tables tables = { 0 };
	struct image *image;

	if (!succeeds(image_from_memory(bytes, size, "/tables.so", &image)))
		return false;

	struct symbol_table symbols = symbol_table_of(image, SHT_DYNSYM);
	method_tables_load(&tables, &symbols);
	table_for_each(const char *, name, &tables.functions)
		inspect(*name);

	bool has_named = table_count(&tables.functions) > 0;
	method_tables_clear(&tables);
	symbol_table_clear(&symbols);
	image_free(image);
	return has_named;
}

/* A line with the name of a C function, and then the generated file that has it. */
bool fuzz_cython(const uint8_t *bytes, size_t size)
{
	static const Elf64_Ehdr header = { .e_ident = ELFMAG "\2\1\1", .e_version = EV_CURRENT };
	AUTO_FREE char *copy = strndup((const char *)bytes, size);
	char *text = copy;
	struct native_name place = { .name = strsep(&text, "\n") };
	struct cython_lines lines = { 0 };
	struct image *image;
	bool has_line = false;

	if (!text || !succeeds(image_from_memory(&header, sizeof(header), "/pkg/cy.so", &image)))
		return false;

	struct cython_names names = { .image = image };
	const char *name = cython_name_of(&names, place.name);
	bool is_read = cython_lines_read(&lines, text);
	inspect(name);
	for (; is_read && place.line < PROBED_LINES; place.line++) {
		const struct cython_mark *mark =
			cython_lines_find(&lines, &place, &(uint32_t){ 0 });

		if (mark)
			inspect(pool_bytes(&lines.files, mark->file));
		has_line |= mark != NULL;
	}
	cython_lines_clear(&lines);
	cython_names_clear(&names);
	image_free(image);
	return name && has_line;
}
