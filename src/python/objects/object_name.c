#include "python/objects/object_name.h"

#include "python/objects/dict.h"
#include "python/objects/object_text.h"

#define MAX_NAME_CHARACTERS 256

static char *name_of_function(struct object_reader *reader, uint64_t address)
{
	struct object function;

	if (!object_load(reader, address, &function) || !object_is_builtin(&function, "function"))
		return NULL;
	return object_text(reader, object_word(reader, &function, reader->layout.function_qualname),
			   MAX_NAME_CHARACTERS);
}

/* It begins with its PyMethodDef, and that with the name. */
static char *name_of_built_in(struct object_reader *reader, const struct object *object)
{
	char name[MAX_NAME_CHARACTERS] = { 0 };

	return reader_copy_up_to(reader, reader_word(reader, object_first_word(reader, object)),
				 name, sizeof(name) - 1)
		       ? strdup(name)
		       : NULL;
}

static char *name_of_class(struct object_reader *reader, const struct object *object)
{
	const struct object_type *type = object_type_at(reader, object->address);

	return type ? strdup(type->name) : NULL;
}

static char *text_of_attribute(struct object_reader *reader, const struct object *object,
			       const char *name)
{
	return object_text(reader, dict_attribute(reader, object->address, name),
			   MAX_NAME_CHARACTERS);
}

static struct object_name name_of(struct object_reader *reader, const struct object *object)
{
	if (object_is_builtin(object, "function"))
		return (struct object_name){ "function", name_of_function(reader, object->address),
					     false };
	if (object_is_builtin(object, reader_is_from(reader, 0) ? "method" : "instancemethod"))
		return (struct object_name){
			"method", name_of_function(reader, object_first_word(reader, object)), false
		};
	if (object_is_builtin(object, "builtin_function_or_method"))
		return (struct object_name){ "built-in", name_of_built_in(reader, object), false };
	if (object_is_builtin(object, "module"))
		return (struct object_name){ "module",
					     text_of_attribute(reader, object, "__name__"), true };
	if (object_inherits(reader, object, "type"))
		return (struct object_name){ "class", name_of_class(reader, object), true };
	if (!object_inherits(reader, object, "Thread"))
		return (struct object_name){ 0 };
	return (struct object_name){ object->type->name,
				     text_of_attribute(reader, object,
						       reader_is_from(reader, 0) ? "_name"
										 : "_Thread__name"),
				     true };
}

bool object_name_read(struct object_reader *reader, const struct object *object,
		      struct object_name *name)
{
	*name = name_of(reader, object);
	return name->text != NULL;
}
