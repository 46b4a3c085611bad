#pragma once

/* Finds __cxa_throw by its code, in a file that has a C++ runtime linked in and its names stripped
 * or hidden. Many wheels and programs that are built to run anywhere are such files. */

#include "native/image.h"

enum throw_entry {
	THROW_ENTRY_NONE, /* the file has no runtime of its own */
	THROW_ENTRY_FOUND,
	THROW_ENTRY_UNKNOWN, /* it has one, but not exactly one function that fits */
};

/* `offset` gets the place of the function's first instruction in the file. This may read all of
 * the file's code. */
enum throw_entry throw_entry_find(const struct image *image, uint64_t *offset);
