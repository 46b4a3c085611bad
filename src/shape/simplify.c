#include "shape/simplify.h"

#include <errno.h>

#include "base/lines.h"
#include "shape/standard_names.h"

/* The = that is no part of the name of an operator. */
static char *find_separator(char *rule)
{
	for (char *at = rule; *at; at++) {
		if (*at == '=')
			return at;
		if (!starts_with(at, "operator"))
			continue;

		char *symbols = at + strlen("operator");
		char *end = symbols + strspn(symbols, "=!<>+-*/%&|^");
		if (strchr(end, '='))
			at = end - 1;
		else
			return strrchr(symbols, '=');
	}
	return NULL;
}

struct error *simplifier_add(struct simplifier *simplifier, const char *rule)
{
	AUTO_FREE char *copy = strdup(rule);
	if (!copy)
		return error_oom();

	char *separator = find_separator(copy);
	if (separator)
		*separator = '\0';

	char *from = lines_unquote(copy);
	if (!separator || !*from)
		return error_new(EINVAL, "write FROM=TO, as in 'std::vector<float>=Floats'",
				 "'%.80s' does not say what to simplify to what", rule);
	/* Names are matched in their short form, so that a rule may use either. */
	standard_names_shorten(from);

	struct replacement replacement = {
		pool_string(&simplifier->strings, from),
		pool_string(&simplifier->strings, lines_unquote(separator + 1)),
	};
	if (!replacement.from || !replacement.to ||
	    !vector_push(&simplifier->replacements, replacement))
		return error_oom();
	return NULL;
}

/* Of equals, the last that was added. */
static const struct replacement *longest_match(const struct simplifier *simplifier,
					       const char *text)
{
	const struct replacement *best = NULL;

	vector_for_each(candidate, &simplifier->replacements) {
		if (*text == *candidate->from && starts_with(text, candidate->from) &&
		    (!best || strlen(candidate->from) >= strlen(best->from)))
			best = candidate;
	}
	return best;
}

/* One pass, so what a rule writes is never matched again. NULL without memory. */
static char *replace_all(const struct simplifier *simplifier, const char *text)
{
	VECTOR(char) result = { 0 };
	bool is_whole = true;

	while (is_whole && *text) {
		const struct replacement *match = longest_match(simplifier, text);

		if (!match) {
			is_whole = vector_push(&result, *text++);
			continue;
		}
		is_whole = vector_append(&result, match->to, strlen(match->to));
		text += strlen(match->from);
		/* The space in "> >" was only there to keep the brackets apart. */
		if (ends_with(match->from, ">") && !ends_with(match->to, ">") &&
		    starts_with(text, " >"))
			text++;
	}
	if (!is_whole || !vector_push(&result, '\0'))
		vector_free(&result);
	return result.items;
}

const char *simplify(const struct simplifier *simplifier, const char *name, struct pool *names)
{
	if (!simplifier->replacements.count && !strchr(name, ':'))
		return name;

	AUTO_FREE char *shortened = strdup(name);
	if (!shortened)
		return NULL;
	standard_names_shorten(shortened);

	AUTO_FREE char *replaced = replace_all(simplifier, shortened);
	if (!replaced)
		return NULL;
	return !*replaced || equals(replaced, name) ? name : pool_string(names, replaced);
}

void simplifier_clear(struct simplifier *simplifier)
{
	vector_free(&simplifier->replacements);
	pool_clear(&simplifier->strings);
}
