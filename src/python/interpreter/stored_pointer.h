#pragma once

/* Reading a pointer from an interpreter's file, as it will be once the file is loaded. */

#include "native/image.h"

/* The address within the file that the loader leaves in the pointer at `address`, or 0. */
uint64_t python_stored_pointer(const struct image *image, uint64_t address);
