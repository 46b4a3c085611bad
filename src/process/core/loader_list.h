#pragma once

/* The kernel leaves the list of mapped files out of a core if there are more than about 65,000
 * mappings. The dynamic loader's own list, in the process's memory, then names the programs and
 * libraries, and their first pages tell how each was mapped. */

#include "process/core/core_file.h"

/* Fills the mappings of a core that has none, as far as it can. False without memory. */
bool core_list_loaded_files(struct core_file *core, const struct process_remains *remains);
