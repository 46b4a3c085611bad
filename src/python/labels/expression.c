#include "python/labels/expression.h"

#include <ctype.h>
#include <errno.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

struct parser {
	const char *text;
	const char *next;
};

static const char *cure_for(const struct parser *parser)
{
	char fault = *parser->next;
	bool is_in_name = parser->next < strchrnul(parser->text, '=');
	bool is_in_function = !is_in_name && parser->next < strchrnul(parser->text, ':');

	if (fault == ' ')
		return "leave out the spaces";
	if (fault == ',')
		return "give the flag once for each expression";
	if (fault == '-' && is_in_name)
		return "make the name of letters, digits and underscores";
	if (fault == '(' && !is_in_function)
		return "no code is run, so name what is stored, as in headers[tenant] for "
		       "headers.get('tenant')";
	if ((fault == '/' && is_in_function) || (fault == ':' && strstr(parser->text, ".py:")))
		return "name the function without its file, as in tenant=handle:job.tenant";
	return "write NAME=FUNCTION:VARIABLE, and then any of .ATTRIBUTE and [KEY], as in "
	       "tenant=handle:job.headers[tenant]";
}

static struct error *refuse(const struct parser *parser, const char *expected)
{
	return error_new(EINVAL, cure_for(parser), "expected %s at column %td of '%.300s'",
			 expected, parser->next - parser->text + 1, parser->text);
}

static bool take(struct parser *parser, char wanted)
{
	bool is_there = *parser->next == wanted;

	parser->next += is_there;
	return is_there;
}

static struct error *take_word(struct parser *parser, size_t length, const char *what,
			       struct expression_word *word)
{
	if (!length)
		return refuse(parser, what);
	if (length > PY_MAX_NAME_BYTES)
		return refuse(parser, "a name of at most 64 characters");
	*word = (struct expression_word){ parser->next, length };
	parser->next += length;
	return NULL;
}

static struct error *take_name(struct parser *parser, const char *what,
			       struct expression_word *word)
{
	bool is_number = isdigit((unsigned char)*parser->next);

	return take_word(parser, is_number ? 0 : strspn(parser->next, NAME_CHARACTERS), what, word);
}

static struct error *take_function(struct parser *parser, struct expression_word *word)
{
	*word = (struct expression_word){ parser->next,
					  strspn(parser->next, NAME_CHARACTERS ".<>") };
	if (!word->length || word->length > MAX_FUNCTION_NAME_BYTES)
		return refuse(parser, word->length ? "a shorter name" : "the name of a function");
	parser->next += word->length;
	return parser->next[-1] == '.' ? refuse(parser, "the name of a method") : NULL;
}

/* Digits are an index. Quotes make them a key, and allow any character in one. */
static struct error *take_subscript(struct parser *parser, struct expression_step *step)
{
	size_t length = strspn(parser->next, DIGITS);

	if (length && parser->next[length] == ']') {
		unsigned long index = strtoul(parser->next, NULL, 10);

		if (index > UINT8_MAX)
			return refuse(parser, "an index of at most 255");
		*step = (struct expression_step){ .kind = PY_PATH_INDEX, .index = (uint8_t)index };
		parser->next += length + 1;
		return NULL;
	}
	if (parser->next[length] == ':') {
		parser->next += length;
		return refuse(parser, "one index, and no slice,");
	}
	if (*parser->next == ' ')
		return refuse(parser, "a key or an index");
	if (*parser->next == '-' && isdigit((unsigned char)parser->next[1]))
		return refuse(parser, "an index that counts from the start");

	bool is_quoted = take(parser, '"') || take(parser, '\'');
	char end = (char)(is_quoted ? parser->next[-1] : ']');
	const char *barred = is_quoted ? "" : "'\"";

	for (length = 0; parser->next[length] >= ' ' && parser->next[length] <= '~' &&
			 parser->next[length] != end && !strchr(barred, parser->next[length]);)
		length++;
	step->kind = PY_PATH_KEY;
	TRY(take_word(parser, length, "a key in ASCII", &step->name));
	if (is_quoted && !take(parser, end))
		return refuse(parser, "the closing quote");
	return take(parser, ']') ? NULL : refuse(parser, "']'");
}

static struct error *take_path(struct parser *parser, struct expression_step path[PY_MAX_STEPS])
{
	path->kind = PY_PATH_VARIABLE;
	TRY(take_name(parser, "the name of a variable", &path->name));
	for (struct expression_step *step = path + 1; *parser->next; step++) {
		if (step == path + PY_MAX_STEPS)
			return refuse(parser, "the end, after seven steps,");
		step->kind = PY_PATH_ATTRIBUTE;
		if (take(parser, '.'))
			TRY(take_name(parser, "the name of an attribute", &step->name));
		else if (take(parser, '['))
			TRY(take_subscript(parser, step));
		else
			return refuse(parser, "'.', '[' or the end");
	}
	return NULL;
}

struct error *label_expression_parse(const char *text, struct label_expression *out)
{
	struct parser parser = { text, text };
	struct label_expression expression = { 0 };

	TRY(take_name(&parser, "the name of a label", &expression.key));
	if (!take(&parser, '='))
		return refuse(&parser, "'='");
	TRY(take_function(&parser, &expression.function));
	if (!take(&parser, ':'))
		return refuse(&parser, "':'");
	TRY(take_path(&parser, expression.path));
	*out = expression;
	return NULL;
}
