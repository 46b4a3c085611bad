#include "collect/request_names.h"

#include <stdio.h>

#include "base/util.h"

#define ID "{id}"
/* It is not ID, since /users/me would then pass for the route /users/{id}. */
#define WORD "*"
#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_PARAMETERS 20000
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

/* A segment is an id if it has a digit, an @ or an =, is hexadecimal, or is long and of mixed
 * case. A version such as v2 is none. */
static bool is_id(const char *segment, size_t length)
{
	if (*segment == 'v' && length <= 1 + MAX_VERSION_DIGITS &&
	    consists_of(segment + 1, length - 1, DIGITS))
		return false;
	return strcspn(segment, DIGITS "@=") < length ||
	       (length >= MIN_HEX_BYTES && consists_of(segment, length, "abcdefABCDEF-")) ||
	       (length >= MIN_TOKEN_BYTES && strcspn(segment, CAPITALS) < length);
}

struct masking {
	struct table *parameters; /* may be NULL */
	uint64_t space;
	const char *template; /* of the same path, from the same segment on; may be NULL */
};

/* Whether a template has a parameter after this text. It learns that from the masking's own. */
static bool is_parameter(const struct masking *masking, const char *text)
{
	const char *template = masking->template ?: "";
	char key[sizeof(masking->space) + MAX_REQUEST_NAME_BYTES];
	size_t size =
		(size_t)(stpcpy(mempcpy(key, &masking->space, sizeof(masking->space)), text) - key);

	if (!masking->parameters)
		return false;
	if (table_find(masking->parameters, key, size))
		return true;
	if (strcspn(template, "{<(") >= strcspn(template, "/"))
		return false;
	/* Those of processes that have ended must not keep out the rest for ever. */
	if (table_count(masking->parameters) == MAX_PARAMETERS)
		table_clear(masking->parameters);
	return table_add(masking->parameters, key, size, 0);
}

/* A server can leave a query or parameters in a path, as when the client has escaped the mark. */
static void append_masked(char text[MAX_REQUEST_NAME_BYTES], const char *path,
			  struct masking masking)
{
	while (*path && !strchr("?;#", *path)) {
		size_t length = strcspn(path, "/?;#") ?: 1;
		bool is_masked = *path != '/' && is_parameter(&masking, text);

		if (*path != '/' && is_id(path, length))
			append(text, ID, strlen(ID));
		else if (is_masked)
			append(text, WORD, strlen(WORD));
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

/* The client chooses the method, and could use up the room for templates with ones of its own. */
static const char *spell_method(const char *method)
{
	static const char *const known[] = { "GET",    "HEAD",     "POST",      "PUT",    "PATCH",
					     "DELETE", "OPTIONS",  "CONNECT",   "TRACE",  "QUERY",
					     "COPY",   "MOVE",     "LOCK",      "UNLOCK", "MKCOL",
					     "REPORT", "PROPFIND", "PROPPATCH", "SEARCH", "PURGE" };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (equals(method, known[i]))
			return method;
	}
	return "[other]";
}

void request_name_spell(const char *const parts[PY_MAX_PARTS], struct table *parameters,
			uint64_t space, char name[MAX_REQUEST_NAME_BYTES])
{
	const char *prefix = parts[REQUEST_PREFIX] ?: "";
	const char *path = parts[REQUEST_PATH];
	size_t length = strlen(prefix);
	struct masking masking = { parameters, space, NULL };
	char by_path[MAX_REQUEST_NAME_BYTES];

	*name = '\0';
	if (parts[REQUEST_METHOD])
		snprintf(name, MAX_REQUEST_NAME_BYTES, "%s ", spell_method(parts[REQUEST_METHOD]));
	/* ASGI's path includes the prefix, and WSGI's does not. */
	if (starts_with(path, prefix) && (path[length] == '/' || !path[length]))
		path += length;
	if (!equals(prefix, "/"))
		append_masked(name, prefix, (struct masking){ 0 });
	if (!parts[REQUEST_TEMPLATE]) {
		append_masked(name, *path || *prefix ? path : "/", masking);
		return;
	}

	/* The path is masked all the same, to learn where the parameters are. */
	memcpy(by_path, name, strlen(name) + 1);
	masking.template = strchr(name, '\0');
	append_template(name, parts[REQUEST_TEMPLATE]);
	append_masked(by_path, path, masking);
}
