#pragma once

/* MiniDebugInfo is a small ELF file with the local symbols, which Fedora and its relatives leave in
 * the .gnu_debugdata section of stripped files. */

#include "native/image.h"

/* Unpacks the section. `*out` stays untouched if there is none. */
MUST_USE struct error *mini_debug_info_open(const struct image *image, struct image **out);
