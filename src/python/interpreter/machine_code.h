#pragma once

/* Reading an interpreter's machine code, to find the variables and functions that no symbol names.
 * x86_64_code.c and arm64_code.c implement it. */

#include "native/image.h"

/* Whether `code` has a direct call of `target`. */
bool python_code_calls(const struct image *image, struct image_symbol code, uint64_t target);

/* A zeroed one is unknown. */
struct thread_local_place {
	uint64_t offset; /* from the thread pointer, or from what `module` leads to */
	/* The address at which the loader stores the number of the file's block or, where there are
	 * TLS descriptors, the argument of one. */
	uint64_t module;
};

/* The thread-local variable that a function does nothing but return. */
struct thread_local_place python_code_returned_thread_local(const struct image *image,
							    struct image_symbol function);

struct counter_place {
	uint64_t where; /* 0 if it was not found */
	bool is_member; /* then `where` is an offset, and otherwise an address */
};

/* The 32-bit counter that a function copies to this offset of an object, and then stores again. */
struct counter_place python_code_copied_counter(const struct image *image,
						struct image_symbol function, uint32_t member);

/* The address of the first variable that a short function uses, or 0. */
uint64_t python_code_first_variable(const struct image *image, struct image_symbol function);

/* The address of the variable that a function does nothing but return, or 0. */
uint64_t python_code_returned_variable(const struct image *image, struct image_symbol function);

/* The address of the first global int that a function sets to 1, or 0. */
uint64_t python_code_raised_flag(const struct image *image, struct image_symbol function);
