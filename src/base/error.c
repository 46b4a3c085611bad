#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

const struct error error_out_of_memory = {
	.code = ENOMEM,
	.cause = "out of memory",
	.cure = "free some, or raise this process's memory limit",
};

/* One allocation holds the error and both of its strings. */
__attribute__((format(printf, 4, 0))) static struct error *
build(int code, const char *cure, const char *detail, const char *format, va_list arguments)
{
	AUTO_FREE char *head = NULL;

	if (vasprintf(&head, format, arguments) < 0) {
		head = NULL;
		return error_oom();
	}

	size_t cause_size = strlen(head) + (detail ? strlen(detail) + 2 : 0) + 1;
	size_t cure_size = cure ? strlen(cure) + 1 : 0;
	struct error *error = malloc(sizeof(*error) + cause_size + cure_size);
	if (!error)
		return error_oom();

	char *cause = (char *)(error + 1);
	snprintf(cause, cause_size, "%s%s%s", head, detail ? ": " : "", detail ? detail : "");
	error->code = code;
	error->cause = cause;
	error->cure = cure ? memcpy(cause + cause_size, cure, cure_size) : NULL;
	return error;
}

struct error *error_new(int code, const char *cure, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct error *error = build(code, cure, NULL, format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_system(int code, const char *cure, const char *format, ...)
{
	char buffer[128];
	va_list arguments;

	va_start(arguments, format);
	struct error *error =
		build(code, cure, strerror_r(code, buffer, sizeof(buffer)), format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_wrap(struct error *inner, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct error *error = build(inner->code, inner->cure, inner->cause, format, arguments);
	va_end(arguments);
	error_free(inner);
	return error;
}

void error_free(struct error *error)
{
	if (error != &error_out_of_memory)
		free(error);
}
