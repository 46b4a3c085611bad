#pragma once

/* A file needs only its program headers to run, and some have no others. This module gives such an
 * image the section headers that its segments and its dynamic table imply. */

#include "base/util.h"

/* Enlarges `*bytes`, a 64-bit ELF file from malloc(). False without memory. */
MUST_USE bool dynamic_sections_add(char **bytes, size_t *size);
