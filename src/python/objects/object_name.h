#pragma once

/* The names of the objects that have one of their own: functions, methods, classes, modules and
 * threads. */

#include "python/objects/object.h"

struct object_name {
	const char
		*sort; /* "function", "class"; for a thread, its class. It lasts with the reader. */
	char *text;    /* the caller frees it */
	bool is_quoted; /* as repr() has it */
};

/* False for any other object, or if the name cannot be read. */
bool object_name_read(struct object_reader *reader, const struct object *object,
		      struct object_name *name);
