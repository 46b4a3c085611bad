#pragma once

/* Loading a shared library when it is first needed. libcurl, libmicrohttpd and libdebuginfod bring
 * some 30 others with them, and linking those would cost every command 12 ms and 6 MB.
 *
 * The one file of `make static` has them inside, and can load nothing. Each source file that
 * includes this header is compiled again for it. */

#include "base/error.h"

struct library_function {
	const char *name;
	void (*linked)(void); /* only in the one file */
};

/* For a list of functions, these make the members of a struct and the table that fills it. */
#define LIBRARY_MEMBER(name) typeof(name) *name;
#ifdef STACKTAP_STATIC
#define IS_ONE_FILE true
#define LIBRARY_FUNCTION(name) { #name, (void (*)(void))(name) },
#else
#define IS_ONE_FILE false
#define LIBRARY_FUNCTION(name) { #name, NULL },
#endif

struct dynamic_library {
	const char *package;        /* Debian's */
	const char *const *sonames; /* the first that loads is used; both lists end with NULL */
	const struct library_function *functions;
};

/* Stores a pointer in `pointers` for each function. The library is never unloaded. */
MUST_USE struct error *dynamic_library_load(const struct dynamic_library *library, void *pointers);
