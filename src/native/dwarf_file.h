#pragma once

#include <elfutils/libdw.h>

#include "native/image.h"
#include "native/line_files.h"

/* An image's DWARF, opened with libdw once its sizes are known to be within bounds. */
struct dwarf_file {
	Dwarf *dwarf;
	struct line_sections line_sections;
};

/* The file in which dwz put what several debug files have in common. */
struct supplement_link {
	const char *path;
	char build_id[BUILD_ID_TEXT_BYTES];
};

bool has_dwarf(const struct image *image);

/* `image` must outlive the result, which dwarf_end() closes. */
MUST_USE struct error *dwarf_file_open(const struct image *image, struct dwarf_file *out);

/* If this is true, call dwarf_setalt() before reading any entry. Otherwise libdw opens the path
 * by itself, whatever is there. */
bool dwarf_file_needs_supplement(const struct dwarf_file *file, struct supplement_link *link);
