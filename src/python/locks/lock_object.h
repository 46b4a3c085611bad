#pragma once

/* Recognising the interpreter's lock objects, and the objects that stand for one. */

#include "python/objects/object.h"

enum lock_type {
	LOCK_NONE,
	LOCK_PLAIN,
	LOCK_RECURSIVE,
	LOCK_OF_PROCESSES, /* multiprocessing's */
};

/* From the start of the part of a lock that threads wait on: an RLock's, or the import lock's. */
#define RECURSIVE_LOCK_OWNER 8
#define RECURSIVE_LOCK_LEVEL 16

enum lock_type lock_type_of(struct object_reader *reader, const struct object *object);

/* What a built-in method of that name is bound to. 0 for any other object. */
uint64_t lock_method_self(struct object_reader *reader, const struct object *method,
			  const char *name);

/* Whether that is a built-in type's method of this name, not yet bound. */
bool lock_is_descriptor(struct object_reader *reader, const struct object *object,
			const char *name);

/* The lock inside a Condition, an RLock that is written in Python, or one of multiprocessing's.
 * Any other object gives itself. */
uint64_t lock_unwrap(struct object_reader *reader, uint64_t address);
