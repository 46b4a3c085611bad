#pragma once

/* Reading an interpreter's machine code, to find the variables and functions that no symbol names.
 * x86_64_code.c is the implementation for x86-64. */

#include "base/vector.h"
#include "native/image.h"

struct branch {
	uint64_t target;
	bool is_call;
};

typedef VECTOR(struct branch) branches;

/* Appends the direct calls and jumps that leave `code`. */
void python_code_find_exits(const struct image *image, struct image_symbol code, branches *exits);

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
