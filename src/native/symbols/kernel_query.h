#pragma once

/* A kernel query asks the running kernel for the name of one address at a time. Asking takes
 * microseconds, where listing all symbols takes many milliseconds, and covers code that was loaded
 * a moment ago. */

#include "base/util.h"

struct kernel_query;

/* NULL if the kernel refuses. */
struct kernel_query *kernel_query_open(void);

/* Accepts NULL. */
void kernel_query_free(struct kernel_query *query);

/* The symbol that holds `address`, without a compiler's suffix, or NULL. `*module` is NULL for the
 * kernel proper. Both last as long as `query`. */
const char *kernel_query_name(struct kernel_query *query, uint64_t address, const char **module);
