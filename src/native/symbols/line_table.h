#pragma once

/* A line table maps addresses to lines by one unit's DWARF line program. libdw would expand and
 * sort all the rows, which for a program linked with LTO takes 200 ms and 60 MB; a line table
 * remembers a few, and runs the program from the nearest one. */

#include "base/cursor.h"
#include "native/range_index.h"
#include "native/symbols/line_files.h"

struct line_row {
	uint64_t address;
	uint32_t file;
	uint32_t line;
	uint32_t column;
	uint32_t next; /* the position in the program after this row */
};

/* A zeroed table is empty. */
struct line_table {
	struct cursor program;
	const uint8_t *operand_counts;
	uint8_t instruction_bytes;
	int8_t line_base;
	uint8_t line_range;
	uint8_t first_special;
	struct line_files files;
	VECTOR(struct line_row) landmarks;
	struct range_index stretches; /* the code from each landmark to the next */
};

/* Fills a zeroed table from the program at `offset`. False if that is damaged, which leaves the
 * table empty. `directory` is the unit's, or NULL; it and the sections must outlive the table. */
bool line_table_load(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *directory);

void line_table_clear(struct line_table *table);

/* False if no row covers `address`. */
bool line_table_find(struct line_table *table, uint64_t address, struct line_row *row);
