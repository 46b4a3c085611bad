#include "api/handles.h"

const char *stacktap_version(void)
{
	return STACKTAP_VERSION;
}

int stacktap_error_code(const struct stacktap_error *error)
{
	return error_from_public(error)->code;
}

const char *stacktap_error_cause(const struct stacktap_error *error)
{
	return error_from_public(error)->cause;
}

const char *stacktap_error_cure(const struct stacktap_error *error)
{
	return error_from_public(error)->cure ?: "";
}

void stacktap_error_free(struct stacktap_error *error)
{
	error_free(error_from_public(error));
}

struct stacktap_error *stacktap_shaping_new(struct stacktap_shaping **out)
{
	struct shaping *shaping = NULL;
	struct error *error = shaping_new(&shaping);

	if (!error)
		*out = shaping_to_public(shaping);
	return error_to_public(error);
}

struct stacktap_error *stacktap_shaping_set(struct stacktap_shaping *shaping, const char *name,
					    const char *value)
{
	return error_to_public(shaping_set(shaping_from_public(shaping), name, value));
}

void stacktap_shaping_free(struct stacktap_shaping *shaping)
{
	shaping_free(shaping_from_public(shaping));
}
