#pragma once

/* The type and the message of a target's Python exception, without running any of its code. */

#include "python/objects/object.h"

/* Before 3.12 C code can raise a type with a value that is no instance yet. That is then one
 * argument, a tuple of them, None or 0. */
struct raised {
	uint64_t type;
	uint64_t value;
};

/* The caller frees what these give. */

/* A type as a traceback spells it. `module` is its __module__, or 0. NULL if it is unreadable. */
char *exception_type_name(struct object_reader *reader, uint64_t address, uint64_t module);

/* What str() would give, with "..." where a text was cut. NULL if only running code could tell. */
char *exception_message(struct object_reader *reader, struct raised raised);

/* Its arguments as object_repr() spells them, in parentheses. NULL without memory. */
char *exception_arguments(struct object_reader *reader, struct raised raised);
