#pragma once

/* This module reads the source files that the header of a DWARF line program lists. */

#include "base/cursor.h"
#include "base/pool.h"

/* .debug_line, .debug_line_str and .debug_str. */
struct line_sections {
	struct cursor programs;
	struct cursor line_strings;
	struct cursor strings;
};

struct line_format {
	const struct line_sections *sections;
	uint16_t version;
	uint8_t offset_bytes;
};

struct line_path {
	const char *name; /* may be NULL */
	uint64_t directory;
};

typedef VECTOR(struct line_path) line_paths;

/* A zeroed list is empty. */
struct line_files {
	const char *unit_directory;
	line_paths directories;
	line_paths files;
};

/* `header` stands at the list of directories. False if the lists are damaged. */
bool line_files_read(struct line_files *files, struct cursor *header,
		     const struct line_format *format, const char *unit_directory);

void line_files_clear(struct line_files *files);

/* The path of the file with that number, kept in `strings`; or NULL. */
const char *line_files_path(const struct line_files *files, uint64_t number, struct pool *strings);
