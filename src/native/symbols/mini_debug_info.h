#pragma once

#include "native/image.h"

/* Unpacks .gnu_debugdata, a small ELF file with the local symbols that Fedora and its relatives
 * leave in stripped files. `*out` stays untouched if there is none. */
MUST_USE struct error *mini_debug_info_open(const struct image *image, struct image **out);
