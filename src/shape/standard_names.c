#include "shape/standard_names.h"

#include <ctype.h>

#include "base/util.h"

#define MAX_NESTING 64
#define MAX_ARGUMENTS 5

/* In a pattern, $0 and $1 stand for the first two arguments. */
#define ALLOCATOR "std::allocator<$0>"
#define PAIR_ALLOCATOR "std::allocator<std::pair<$0const,$1>>"
#define TRAITS "std::char_traits<$0>"
#define LESS "std::less<$0>"
#define HASH "std::hash<$0>", "std::equal_to<$0>"

static const struct template
{
	const char *name;
	const char *defaults[MAX_ARGUMENTS]; /* by position */
}
templates[] = {
	{ "std::vector", { NULL, ALLOCATOR } },
	{ "std::deque", { NULL, ALLOCATOR } },
	{ "std::list", { NULL, ALLOCATOR } },
	{ "std::forward_list", { NULL, ALLOCATOR } },
	{ "std::set", { NULL, LESS, ALLOCATOR } },
	{ "std::multiset", { NULL, LESS, ALLOCATOR } },
	{ "std::map", { NULL, NULL, LESS, PAIR_ALLOCATOR } },
	{ "std::multimap", { NULL, NULL, LESS, PAIR_ALLOCATOR } },
	{ "std::unordered_set", { NULL, HASH, ALLOCATOR } },
	{ "std::unordered_multiset", { NULL, HASH, ALLOCATOR } },
	{ "std::unordered_map", { NULL, NULL, HASH, PAIR_ALLOCATOR } },
	{ "std::unordered_multimap", { NULL, NULL, HASH, PAIR_ALLOCATOR } },
	{ "std::stack", { NULL, "std::deque<$0>" } },
	{ "std::queue", { NULL, "std::deque<$0>" } },
	{ "std::priority_queue", { NULL, "std::vector<$0>", LESS } },
	{ "std::unique_ptr", { NULL, "std::default_delete<$0>" } },
	{ "std::istreambuf_iterator", { NULL, TRAITS } },
	{ "std::ostreambuf_iterator", { NULL, TRAITS } },
	{ "std::basic_string", { NULL, TRAITS, ALLOCATOR } },
	{ "std::basic_string_view", { NULL, TRAITS } },
	{ "std::basic_ios", { NULL, TRAITS } },
	{ "std::basic_istream", { NULL, TRAITS } },
	{ "std::basic_ostream", { NULL, TRAITS } },
	{ "std::basic_iostream", { NULL, TRAITS } },
	{ "std::basic_streambuf", { NULL, TRAITS } },
	{ "std::basic_filebuf", { NULL, TRAITS } },
	{ "std::basic_ifstream", { NULL, TRAITS } },
	{ "std::basic_ofstream", { NULL, TRAITS } },
	{ "std::basic_fstream", { NULL, TRAITS } },
	{ "std::basic_stringbuf", { NULL, TRAITS, ALLOCATOR } },
	{ "std::basic_istringstream", { NULL, TRAITS, ALLOCATOR } },
	{ "std::basic_ostringstream", { NULL, TRAITS, ALLOCATOR } },
	{ "std::basic_stringstream", { NULL, TRAITS, ALLOCATOR } },
	{ "std::basic_regex", { NULL, "std::regex_traits<$0>" } },
};

/* std::basic_NAME<TYPE> is std::PREFIXNAME. Only strings and their views have the last three. */
static const struct {
	const char *type;
	const char *prefix;
} characters[] = {
	{ "char", "" },        { "wchar_t", "w" },    { "char8_t", "u8" },
	{ "char16_t", "u16" }, { "char32_t", "u32" },
};

static const char *const inline_namespaces[] = { "__cxx11::", "__1::", "__ndk1::", "_V2::" };

struct span {
	const char *start;
	const char *end;
};

static bool is_in_identifier(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == ':';
}

/* Moves past `expected` if the text starts with it. Spaces are ignored. */
static bool consume(struct span *text, struct span expected)
{
	for (;; text->start++, expected.start++) {
		while (text->start < text->end && *text->start == ' ')
			text->start++;
		while (expected.start < expected.end && *expected.start == ' ')
			expected.start++;
		if (expected.start == expected.end)
			return true;
		if (text->start == text->end || *text->start != *expected.start)
			return false;
	}
}

static bool matches(struct span text, const char *pattern, const struct span *arguments)
{
	for (; *pattern; pattern++) {
		struct span expected = { pattern, pattern + 1 };

		if (*pattern == '$')
			expected = arguments[*++pattern == '1'];
		if (!consume(&text, expected))
			return false;
	}
	return text.start == text.end;
}

/* Gives 0 if there are too many. */
static size_t split_arguments(struct span list, struct span arguments[MAX_ARGUMENTS])
{
	size_t count = 1;
	long depth = 0;

	arguments[0] = list;
	for (const char *at = list.start; at < list.end; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (*at != ',' || depth)
			continue;
		if (count == MAX_ARGUMENTS)
			return 0;
		arguments[count - 1].end = at;
		arguments[count++] = (struct span){ at + 1, list.end };
	}
	return count;
}

/* The identifier, with its namespaces, that ends here. */
static struct span identifier_before(const char *name, const char *end)
{
	const char *start = end;

	while (start > name && is_in_identifier(start[-1]))
		start--;
	return (struct span){ start, end };
}

static const struct template *find_template(struct span name)
{
	size_t length = (size_t)(name.end - name.start);

	for (size_t i = 0; i < ARRAY_SIZE(templates); i++) {
		if (strlen(templates[i].name) == length &&
		    starts_with(name.start, templates[i].name))
			return &templates[i];
	}
	return NULL;
}

/* Overwrites the template that starts at `to`. Gives the new end, or NULL if it has no alias. */
static char *write_alias(char *to, const struct template *template, const struct span *arguments)
{
	if (!starts_with(template->name, "std::basic_"))
		return NULL;

	const char *noun = template->name + strlen("std::basic_");
	bool is_string = equals(noun, "string") || equals(noun, "string_view");
	for (size_t i = 0; i < (is_string ? ARRAY_SIZE(characters) : 2); i++) {
		if (!matches(arguments[0], characters[i].type, arguments))
			continue;
		to += strlen("std::");
		to = mempcpy(to, characters[i].prefix, strlen(characters[i].prefix));
		return mempcpy(to, noun, strlen(noun));
	}
	return NULL;
}

/* Shortens and closes the argument list that runs from the bracket `open` to `end`. Gives the new
 * end of the text. */
static char *close_template(char *name, const char *open, char *end)
{
	struct span identifier = identifier_before(name, open);
	const struct template *template = find_template(identifier);
	struct span arguments[MAX_ARGUMENTS] = { 0 };
	size_t count = template ? split_arguments((struct span){ open + 1, end }, arguments) : 0;
	bool is_spaced = end[-1] == ' ';

	while (count > 1 && template->defaults[count - 1] &&
	       matches(arguments[count - 1], template->defaults[count - 1], arguments)) {
		end = name + (arguments[--count - 1].end - name);
		if (is_spaced && end[-1] == '>')
			*end++ = ' ';
	}

	char *alias_end =
		count == 1 ? write_alias(name + (identifier.start - name), template, arguments)
			   : NULL;
	if (alias_end)
		return alias_end;
	*end = '>';
	return end + 1;
}

/* How many bytes at `from` say nothing to a reader, given the text that is kept before them. */
static size_t noise_length(const char *from, const char *name, const char *end)
{
	if (starts_with(from, "[abi:")) {
		size_t length = strcspn(from + 1, "[]") + 1;

		return from[length] == ']' ? length + 1 : 0;
	}
	if (*from != '_' || end == name || end[-1] != ':')
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(inline_namespaces); i++) {
		if (starts_with(from, inline_namespaces[i]) &&
		    starts_with(identifier_before(MAX(name, end - MAX_NESTING), end).start,
				"std::"))
			return strlen(inline_namespaces[i]);
	}
	return 0;
}

/* An operator's brackets upset the pairing, which is harmless: only exact matches are changed. */
void standard_names_shorten(char *name)
{
	const char *opens[MAX_NESTING] = { 0 };
	size_t depth = 0;
	char *end = name;

	for (const char *from = name; *from;) {
		size_t noise = noise_length(from, name, end);
		char character = *from;

		from += noise ?: 1;
		if (noise)
			continue;
		if (character == '<' && depth++ < MAX_NESTING)
			opens[depth - 1] = end;
		if (character != '>' || !depth || --depth >= MAX_NESTING) {
			*end++ = character;
			continue;
		}
		end = close_template(name, opens[depth], end);
		if (end[-1] != '>' && starts_with(from, " >"))
			from++;
	}
	*end = '\0';
}
