/* The inputs that are JSON: parsing it within limits, and telling their formats apart. */

#include <errno.h>

#include "format/input.h"
#include "format/readers.h"

/* The parser needs up to a hundred times the text's size, so the text is measured first. */
static struct error *check_limits(const char *text)
{
	long depth = 0;
	size_t values = 0;
	bool is_in_string = false;

	for (; *text; text++) {
		if (is_in_string && *text == '\\' && text[1])
			text++;
		else if (*text == '"')
			is_in_string = !is_in_string;
		if (is_in_string)
			continue;
		depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
		values += *text == '[' || *text == '{' || *text == ',';
		if (depth > MAX_JSON_NESTING)
			return error_new(EBADMSG, INPUT_KIND_CURE,
					 "its JSON nests deeper than the limit of %d levels",
					 MAX_JSON_NESTING);
	}
	if (values > MAX_JSON_VALUES)
		return error_new(EFBIG, "use the pprof format for a profile this large",
				 "its JSON has more than the limit of %d values", MAX_JSON_VALUES);
	return NULL;
}

struct error *json_read(struct profile *profile, const char *text, size_t size)
{
	json_error_t problem;
	struct error *error;

	TRY(check_limits(text));

	json_t *root = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
	if (!root)
		return error_new(EBADMSG, INPUT_KIND_CURE, "its JSON is damaged at line %d: %s",
				 problem.line, problem.text);
	if (speedscope_is_format_of(root))
		error = speedscope_read(profile, root);
	else if (trace_is_format_of(root))
		error = trace_read(profile, root);
	else
		error = pprof_json_read(profile, root);
	json_decref(root);
	return error;
}
