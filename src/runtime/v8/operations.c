#include "runtime/v8/operations.h"

#include "base/vector.h"

#define BUILT_IN "Builtins_"

/* A built-in function is named after its object, as ArrayFrom and MapPrototypeGet are. */
static bool is_called_by_name(const char *name)
{
	static const char *const objects[] = { "Array",     "Atomics", "Global",   "HandleApi",
					       "Json",      "Math",    "NumberIs", "NumberParse",
					       "Object",    "Promise", "Reflect",  "StringFrom",
					       "TypedArray" };

	return strstr(name, "Prototype") || ends_with(name, "Constructor") ||
	       find_prefix(name, objects, ARRAY_SIZE(objects));
}

bool v8_is_operation(const char *function)
{
	if (starts_with(function, BUILT_IN))
		return !is_called_by_name(function + strlen(BUILT_IN));
	return starts_with(function, "v8::internal::Runtime_");
}
