#pragma once

/* This module judges symbols by their spelling, so that a function has one name however many
 * symbols cover it. */

#include "base/util.h"

/* The length of `name` without the suffixes that compilers give to the parts and the specialised
 * copies of a function, such as .cold and .isra.0. */
size_t symbol_name_stem(const char *name);

/* Orders two names for the same code: negative if `left` is the one a programmer would call. Zero
 * if neither is plainer. */
int symbol_name_compare(const char *left, const char *right);

/* Whether it only marks where instructions or data begin, as $x and $d do on arm64. It looks at no
 * more than three bytes. */
bool symbol_name_is_mapping(const char *name);
