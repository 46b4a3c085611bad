#pragma once

/* Loading a shared library when it is first needed. libcurl, libmicrohttpd and libdebuginfod bring
 * some 30 others with them, and linking those would cost every command 12 ms and 6 MB. */

#include "base/error.h"

/* For a list of functions, these make the members of a struct and the names that fill it. */
#define LIBRARY_MEMBER(name) typeof(name) *name;
#define LIBRARY_NAME(name) #name,

struct dynamic_library {
	const char *package;        /* Debian's */
	const char *const *sonames; /* the first that loads is used; both lists end with NULL */
	const char *const *names;
};

/* Stores a pointer in `functions` for each name. The library is never unloaded. */
MUST_USE struct error *dynamic_library_load(const struct dynamic_library *library, void *functions);
