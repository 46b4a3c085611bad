#include "python/locks/lock_object.h"

#include "python/objects/dict.h"

#define SEMAPHORE_LIMIT 20
#define DESCRIPTOR_DEFINITION 24

enum lock_type lock_type_of(struct object_reader *reader, const struct object *object)
{
	if (object_inherits(reader, object, "_thread.lock"))
		return LOCK_PLAIN;
	if (object_inherits(reader, object, "_thread.RLock"))
		return LOCK_RECURSIVE;
	if (equals(object->type->name, "_multiprocessing.SemLock") &&
	    (uint32_t)object_word(reader, object, reader->layout.header + SEMAPHORE_LIMIT) == 1)
		return LOCK_OF_PROCESSES;
	return LOCK_NONE;
}

/* A PyMethodDef begins with its name. */
static bool defines(struct object_reader *reader, uint64_t definition, const char *name)
{
	char own[32];
	size_t size = strlen(name) + 1;

	return size <= sizeof(own) &&
	       reader_copy(reader, reader_word(reader, definition), own, size) &&
	       memcmp(own, name, size) == 0;
}

uint64_t lock_method_self(struct object_reader *reader, const struct object *method,
			  const char *name)
{
	uint64_t self = object_builtin_self(reader, method);

	return self && defines(reader, object_first_word(reader, method), name) ? self : 0;
}

bool lock_is_descriptor(struct object_reader *reader, const struct object *object, const char *name)
{
	return object_is_builtin(object, "method_descriptor") &&
	       defines(reader,
		       object_word(reader, object, reader->layout.header + DESCRIPTOR_DEFINITION),
		       name);
}

uint64_t lock_unwrap(struct object_reader *reader, uint64_t address)
{
	static const struct {
		const char *type, *attribute;
	} wrappers[] = { { "Condition", "_lock" },
			 { "_RLock", "_block" },
			 { "SemLock", "_semlock" } };
	struct object object;

	for (size_t i = 0; i < ARRAY_SIZE(wrappers) && object_load(reader, address, &object); i++) {
		if (object_inherits(reader, &object, wrappers[i].type))
			address = dict_attribute(reader, address, wrappers[i].attribute) ?: address;
	}
	return address;
}
