#pragma once

/* Cython spells a function's module, its scopes and its name into the name of a C function. This
 * module reads them back, and knows the C functions that only pass a call along. */

#include "base/pool.h"
#include "native/symbols/symbol_table.h"

/* One function can become several in C. A call goes through them in this order. */
enum cython_part {
	CYTHON_NONE,
	CYTHON_SLOT,    /* what a type's table points to */
	CYTHON_WRAPPER, /* unpacks the arguments */
	CYTHON_BODY,    /* of a def; that of a cpdef only calls the next */
	CYTHON_C_BODY,  /* of a cdef or cpdef, a lambda or a generator */
};

/* What the function of this symbol is, mangled for C++ or not. */
enum cython_part cython_part_of(const char *symbol);

/* Whether the function of one symbol is on the way to that of the other, if both have one name. */
static inline bool cython_passes_on(const char *caller, const char *callee)
{
	enum cython_part part = caller ? cython_part_of(caller) : CYTHON_NONE;

	return part && callee && part < cython_part_of(callee);
}

/* A name without the prefix of one specialisation of a fused function, such as __pyx_fuse_0_1. */
const char *cython_skip_fusion(const char *name);

/* Whether it is one of Cython's own functions that make a call or resume a generator. */
bool cython_is_plumbing(const char *name);

/* Whether Cython wrote any of the image's code. It reads all the constants. */
bool cython_has_built(const struct image *image);

/* Starts zeroed, but for the first three members. */
struct cython_names {
	const struct image *image;
	struct symbol_table *tables;
	size_t table_count;
	struct table known; /* of names, by C name */
	struct pool texts;
};

/* The author's name for a C function, as in Model.fit, or NULL. It lasts as long as `names`. */
const char *cython_name_of(struct cython_names *names, const char *function);

void cython_names_clear(struct cython_names *names);
