#pragma once

/* Finding the code of the evaluator, the garbage collector and the thrower: the functions that give
 * a native frame a meaning for the Python stack. Compilers split and clone them, and stripping
 * takes the names of the pieces. */

#include "base/vector.h"
#include "native/unwind/cfi.h"
#include "python/interpreter/machine_code.h"

typedef VECTOR(struct image_symbol) code_parts;

/* These append what they find. `evaluator` is its symbol's name. */
void python_find_evaluator(const struct image *image, struct cfi *cfi, const char *evaluator,
			   code_parts *parts);
void python_find_collector(const struct image *image, struct cfi *cfi, code_parts *parts);
/* `header_bytes` is the size of a PyObject. */
void python_find_thrower(const struct image *image, struct cfi *cfi, uint32_t header_bytes,
			 code_parts *parts);

/* From 3.12, the counter from which each new code object gets its version. Its place differs among
 * patch releases and is not published. */
struct counter_place python_find_code_counter(const struct image *image, struct cfi *cfi,
					      uint32_t code_version);

bool code_parts_hold(const code_parts *parts, uint64_t address);
