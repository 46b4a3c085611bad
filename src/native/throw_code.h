#pragma once

/* The marks by which __cxa_throw is known in machine code. Each architecture implements this
 * header. Both searches start where an instruction can, and give NULL if they find nothing. */

#include "native/image.h"

#define MAX_THROW_BYTES 320
#define UNCAUGHT_COUNT_OFFSET 8 /* in __cxa_eh_globals, by the Itanium C++ ABI */

enum cxx_runtime {
	RUNTIME_GNU,
	RUNTIME_LLVM,
	RUNTIME_COUNT
};

/* A runtime stamps each exception with its class, "GNUCC++" or "CLNGC++" and a zero. That constant
 * is in __cxa_throw or in a function that it calls. */
const uint8_t *throw_code_find_class(const uint8_t *bytes, size_t size, enum cxx_runtime runtime);

/* The first thing that looks like a direct call, in bytes that begin at `address`. */
const uint8_t *throw_code_find_call(const uint8_t *bytes, size_t size, uint64_t address,
				    uint64_t *callee);

/* __cxa_throw(object, type, destructor) counts one more uncaught exception and never returns. A
 * rethrow does that too, but has no such arguments. std::make_exception_ptr does neither. */
bool throw_code_throws(const struct image *image, const struct image_symbol *function);
