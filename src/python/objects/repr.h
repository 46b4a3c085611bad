#pragma once

/* Describing a target's Python value as repr() would, without running any of its code. */

#include "python/objects/object.h"

#define REPR_MAX_DEPTH 4
#define REPR_MAX_ITEMS 32
#define REPR_MAX_CHARACTERS 256 /* of each string */
#define REPR_MAX_BYTES 1024     /* and then the brackets that are open */

/* What repr() would give for a value of a built-in type, with "..." for whatever passes the limits.
 * Any other value is "<TYPE>", or "<unreadable>". The caller frees it. NULL without memory. */
char *object_repr(struct object_reader *reader, uint64_t address);

/* The same, but NULL unless that is just what repr() would give. */
char *object_exact_repr(struct object_reader *reader, uint64_t address);
