#pragma once

/* Reading one variable by its name, from the frames and closures of asyncio's own functions. */

#include "python/objects/object.h"

/* These two give the value's address, or 0. */
uint64_t frame_variable(struct object_reader *reader, uint64_t frame, const char *name);
uint64_t closure_variable(struct object_reader *reader, const struct object *function,
			  const char *name);

/* False for any object but a function that is written in Python. */
bool function_is_named(struct object_reader *reader, const struct object *function,
		       const char *qualified_name);
