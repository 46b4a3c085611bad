#pragma once

/* Recognises two kinds of instruction in a function of the kernel. Each architecture has a file
 * that defines these. */

#include "base/util.h"
#include "bpf/kernel_code.h"

/* Whether it calls the function at `target`. */
bool kernel_code_calls(const struct kernel_code *code, uint64_t target);

/* Whether it reads a 32-bit member at this offset, of over 127, from a pointer. */
bool kernel_code_reads_member(const struct kernel_code *code, uint32_t offset);
