#pragma once

/* This module gets the sections of split DWARF: those of a .dwo file, which has one unit, or the
 * share that a unit has of those of a .dwp file, which is a package of many. */

#include "base/cursor.h"
#include "native/image.h"

enum split_section {
	SPLIT_INFO,
	SPLIT_ABBREVIATIONS,
	SPLIT_STRING_OFFSETS,
	SPLIT_RANGE_LISTS,
	SPLIT_STRINGS,
	SPLIT_INDEX, /* of a package */
	SPLIT_SECTION_COUNT
};

extern const char *const split_section_names[SPLIT_SECTION_COUNT];

/* A section that is missing is empty. */
struct split_sections {
	struct cursor contents[SPLIT_SECTION_COUNT];
};

/* A zeroed one has no sections. */
struct split_file {
	struct split_sections sections;
	struct image *image;
	char *unpacked[SPLIT_SECTION_COUNT];
	uint64_t size; /* of its sections */
};

/* Fills a zeroed file, which needs clearing in any case. It takes `image`, and closes that one's
 * descriptor. False if the sections are damaged, or larger than `room`. */
bool split_file_read(struct split_file *file, struct image *image, uint64_t room);

void split_file_clear(struct split_file *file);

/* The sections in which the unit with that id is, if it is in the file at all. False if the file's
 * index says that it is not. */
bool split_file_sections_of(const struct split_file *file, uint64_t id,
			    struct split_sections *sections);
