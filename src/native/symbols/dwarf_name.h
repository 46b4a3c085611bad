#pragma once

/* This module names a function from its DWARF entry, which is the only source for an inlined
 * one. */

#include <elfutils/libdw.h>

#include "base/util.h"

/* The name of the function that an entry stands for: mangled if the compiler recorded that, and
 * otherwise qualified by its scopes if `has_scopes`. NULL if it has none. The caller frees it. */
char *dwarf_function_name(Dwarf_Die *function, bool has_scopes);
