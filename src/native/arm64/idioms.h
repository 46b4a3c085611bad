#pragma once

/* Idioms are the short runs of instructions by which the C library's and the kernel's own code is
 * known. Most of them serve machine_code.h. */

#include "native/arm64/decode.h"

/* Whether `address` lies between the C library's clone system call and the place where the new
 * thread, on its empty stack, parts from the old. */
bool follows_clone(struct code_reader *reader, uint64_t address);

/* Without PIE, glibc calls main through a stub, which its table takes for a part of the root. */
bool is_in_wrapper_of_main(struct code_reader *reader, uint64_t address);
