#pragma once

/* The kernel's symbols name the code of the running kernel, its modules and its BPF programs. This
 * module reads the whole list of them. */

#include "base/error.h"

#define KERNEL_SYMBOLS_PATH "/proc/kallsyms"

struct kernel_symbols;

/* `path` is /proc/kallsyms, or a file like it. Fails, with the cure, if addresses are hidden. */
MUST_USE struct error *kernel_symbols_load(const char *path, struct kernel_symbols **out);

/* Accepts NULL. */
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Whether they hold the whole list, which is slow to read. Otherwise they ask the kernel, and grow
 * with each answer. Accepts NULL. */
bool kernel_symbols_are_listed(const struct kernel_symbols *symbols);

/* The function that holds `address`, or NULL. `*module` is NULL for the kernel proper. Both last
 * as long as `symbols`. */
const char *kernel_symbols_lookup(const struct kernel_symbols *symbols, uint64_t address,
				  const char **module);
