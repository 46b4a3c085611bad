#pragma once

/* Reading which number IPython has given to the cell behind a file name. */

#include "python/objects/object.h"

/* The number that IPython's own traceback would show, or 0. */
uint32_t python_read_cell_number(struct object_reader *reader, const char *file);
