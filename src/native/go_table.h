#pragma once

/* Go's runtime keeps a table of its functions in every program. Unlike DWARF, the table survives
 * stripping. This module reads it, from Go 1.18 on, for unwinding and for naming. */

#include "base/cursor.h"
#include "native/image.h"

#define GO_KNOWN_VERSIONS "1.18 to 1.26"

enum go_format {
	GO_FORMAT_NONE, /* the image has no Go code */
	GO_FORMAT_UNKNOWN,
	GO_FORMAT_1_18,
	GO_FORMAT_1_20,
};

/* A zeroed table is empty. */
struct go_table {
	const struct image *image;
	enum go_format format;
	uint64_t address;
	uint64_t names_address;
	struct cursor names;
	struct cursor units; /* for each package, the places of its files in `files` */
	struct cursor files;
	struct cursor values;
	struct cursor functions;
	uint64_t count;
	uint64_t text;
};

#define GO_FLAG_TOP_FRAME 1
#define GO_FLAG_WRITES_SP 2

/* A series gives a value for each address of a function. It is known by its place in `values`, and
 * 0 stands for none. */
struct go_function {
	struct image_symbol extent;
	uint32_t name; /* its place in `names` */
	uint32_t unit;
	uint32_t start_line; /* 0 before Go 1.20 */
	uint32_t size_series;
	uint32_t file_series;
	uint32_t line_series;
	uint32_t inlining_series;
	uint32_t inlined_calls; /* their place in the data of all functions */
	uint8_t flags;
};

/* Leaves the table without functions if the image has none that can be read. */
void go_table_open(struct go_table *table, const struct image *image);

/* These two are false where there is no Go function. */
bool go_table_function(const struct go_table *table, uint64_t position,
		       struct go_function *function);
bool go_table_function_at(const struct go_table *table, uint64_t address,
			  struct go_function *function);

/* Negative if the series has no value there. */
int32_t go_table_value_at(const struct go_table *table, const struct go_function *function,
			  uint32_t series, uint64_t address);

/* The size of the frame that a function's prologue makes. */
int32_t go_table_prologue_size(const struct go_table *table, const struct go_function *function);

/* The string at `place` in `names` or `files`. NULL if none begins there. */
const char *go_table_string(struct cursor strings, uint32_t place);

#define GO_VERSION_BYTES 32

/* Writes the release that built the image, such as "1.26.3", or an empty text. */
void go_version_of(const struct image *image, char version[GO_VERSION_BYTES]);
