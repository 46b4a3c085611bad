#include "collect/request_names.h"

#include <stdio.h>

#include "base/util.h"

#define ID "{id}"
#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_PARAMETERS 2000
#define MAX_METHOD_BYTES 16
#define MAX_VERSION_DIGITS 2
#define MIN_TOKEN_BYTES 20
#define MIN_HEX_BYTES 8

static void append(char text[MAX_REQUEST_NAME_BYTES], const char *more, size_t length)
{
	size_t used = strlen(text);

	snprintf(text + used, MAX_REQUEST_NAME_BYTES - used, "%.*s", (int)length, more);
}

static bool consists_of(const char *segment, size_t length, const char *characters)
{
	return strspn(segment, characters) >= length;
}

/* A segment is an id if it has a digit or an @, is hexadecimal, or is long and of mixed case. A
 * version such as v2 is none. */
static bool is_id(const char *segment, size_t length)
{
	if (*segment == 'v' && length <= 1 + MAX_VERSION_DIGITS &&
	    consists_of(segment + 1, length - 1, DIGITS))
		return false;
	return strcspn(segment, DIGITS "@") < length ||
	       (length >= MIN_HEX_BYTES && consists_of(segment, length, "abcdefABCDEF-")) ||
	       (length >= MIN_TOKEN_BYTES && strcspn(segment, CAPITALS) < length);
}

struct masking {
	const char *number;       /* what a segment of digits becomes */
	struct table *parameters; /* may be NULL */
	const char *template;     /* of the same path, from the same segment on; may be NULL */
};

/* Whether a template has a parameter after this text. It learns that from the masking's own. */
static bool is_parameter(const struct masking *masking, const char *text)
{
	const char *template = masking->template ?: "";

	if (!masking->parameters)
		return false;
	if (strcspn(template, "{<(") < strcspn(template, "/") &&
	    table_count(masking->parameters) < MAX_PARAMETERS &&
	    table_ensure(masking->parameters, text, strlen(text), 0))
		return true;
	return table_find(masking->parameters, text, strlen(text));
}

/* A server can leave a query or parameters in a path, as when the client has escaped the mark. */
static void append_masked(char text[MAX_REQUEST_NAME_BYTES], const char *path,
			  struct masking masking)
{
	while (*path && !strchr("?;#", *path)) {
		size_t length = strcspn(path, "/?;#") ?: 1;
		const char *mask = consists_of(path, length, DIGITS) ? masking.number : ID;

		if (*path != '/' && (is_parameter(&masking, text) || is_id(path, length)))
			append(text, mask, strlen(mask));
		else
			append(text, path, length);
		if (*path == '/' && masking.template &&
		    (masking.template = strchr(masking.template, '/')))
			masking.template ++;
		path += length;
	}
}

/* Django's routes have no slash in front, and those that are regular expressions have anchors. */
static void append_template(char text[MAX_REQUEST_NAME_BYTES], const char *template)
{
	template += *template == '^';

	size_t length = strlen(template);
	if (*template != '/')
		append(text, "/", 1);
	append(text, template, length - (length && template[length - 1] == '$'));
}

void request_name_spell(const char *const parts[PY_MAX_PARTS], struct table *parameters,
			struct request_name *name)
{
	const char *method = parts[REQUEST_METHOD] ?: "";
	const char *prefix = parts[REQUEST_PREFIX] ?: "";
	const char *path = parts[REQUEST_PATH];
	size_t length = strlen(prefix);

	/* The client chooses the method too. */
	if (strlen(method) > MAX_METHOD_BYTES || !consists_of(method, strlen(method), CAPITALS "-"))
		method = "[other]";
	snprintf(name->by_path, sizeof(name->by_path), "%s%s", method, *method ? " " : "");
	/* ASGI's path includes the prefix, and WSGI's does not. */
	if (starts_with(path, prefix) && (path[length] == '/' || !path[length]))
		path += length;
	if (!equals(prefix, "/"))
		append_masked(name->by_path, prefix, (struct masking){ .number = ID });
	memcpy(name->shape, name->by_path, sizeof(name->shape));
	memcpy(name->by_template, name->by_path, sizeof(name->by_template));

	struct masking masking = { ID, parameters, NULL };
	if (parts[REQUEST_TEMPLATE]) {
		masking.template = strchr(name->by_template, '\0');
		append_template(name->by_template, parts[REQUEST_TEMPLATE]);
	} else {
		*name->by_template = '\0';
	}
	append_masked(name->by_path, *path || *prefix ? path : "/", masking);
	append_masked(name->shape, path, (struct masking){ .number = "0" });
}
