#include "watch/throws.h"

#include <stdio.h>

#include "native/getter.h"
#include "native/module_read.h"
#include "native/symbols/demangle.h"
#include "watch/constants.h"

#define MAX_TYPE_NAME_BYTES 1000

struct reading {
	struct constants constants;
	const struct throw_detail *thrown;
};

static char *type_name(const struct reading *reading)
{
	static const char heading[] = "typeinfo name for ";
	char name[MAX_TYPE_NAME_BYTES];
	char symbol[sizeof("_ZTS") + sizeof(name)];
	char text[MAX_DEMANGLED_BYTES];

	if (!*constants_text(&reading->constants, reading->thrown->types[0].name, name,
			     sizeof(name)))
		return NULL;
	/* A star marks a type that is local to its file. */
	snprintf(symbol, sizeof(symbol), "_ZTS%s", name + (*name == '*'));
	return strdup(demangle(symbol, text) == DEMANGLING_DONE && starts_with(text, heading)
			      ? text + strlen(heading)
			      : name);
}

/* Which words of the object begin its standard bases; THROWN_WORDS for one that it lacks. */
struct standard_bases {
	size_t exception;
	size_t error; /* std::runtime_error or std::logic_error, which hold a message */
};

static struct standard_bases find_bases(const struct reading *reading)
{
	struct standard_bases bases = { THROWN_WORDS, THROWN_WORDS };
	bool has_bases[THROWN_TYPES] = { 0 };
	char name[64];

	for (size_t i = 0; i < MIN(reading->thrown->type_count, THROWN_TYPES); i++) {
		const struct thrown_type *type = &reading->thrown->types[i];
		size_t word = MIN(type->offset / WORD_BYTES, THROWN_WORDS);

		if (i && !has_bases[type->derived % THROWN_TYPES])
			continue;
		constants_text(&reading->constants, type->kind_name, name, sizeof(name));
		has_bases[i] = ends_with(name, "__si_class_type_infoE") ||
			       ends_with(name, "__vmi_class_type_infoE");
		constants_text(&reading->constants, type->name, name, sizeof(name));
		if (equals(name, "St9exception"))
			bases.exception = word;
		if (equals(name, "St13runtime_error") || equals(name, "St11logic_error"))
			bases.error = word;
	}
	return bases;
}

/* The string that a word of the object points to. */
static char *member_text(const struct reading *reading, size_t word)
{
	char text[THROWN_TEXT_BYTES];

	if (word >= THROWN_WORDS)
		return NULL;
	if (*reading->thrown->texts[word])
		return strndup(reading->thrown->texts[word], THROWN_TEXT_BYTES - 1);
	constants_text(&reading->constants, reading->thrown->words[word], text, sizeof(text));
	return *text ? strdup(text) : NULL;
}

/* Nothing of the target's is run, but most what() methods only return a member or a constant. */
static char *result_of_what(const struct reading *reading, size_t base)
{
	uint64_t function = reading->thrown->what_functions[base];
	uint64_t address = function;
	const struct module *module = constants_module_at(&reading->constants, &address);
	uint8_t code[GETTER_BYTES];
	struct getter getter = module && module_read(module, address, code, sizeof(code))
				       ? getter_decode(code, function)
				       : (struct getter){ 0 };
	char text[THROWN_TEXT_BYTES];

	if (getter.kind == GETTER_MEMBER && getter.offset % WORD_BYTES == 0)
		return member_text(reading, base + (size_t)(getter.offset / WORD_BYTES));
	if (getter.kind == GETTER_CONSTANT &&
	    *constants_text(&reading->constants, function + (uint64_t)getter.offset, text,
			    sizeof(text)))
		return strdup(text);
	return NULL;
}

/* A std::string starts with the address and the length of its text. */
static char *leading_string(const struct reading *reading, size_t base)
{
	const struct throw_detail *thrown = reading->thrown;
	size_t word = base + 1;

	return word + 1 < THROWN_WORDS &&
			       strnlen(thrown->texts[word], THROWN_TEXT_BYTES) ==
				       MIN(thrown->words[word + 1], THROWN_TEXT_BYTES - 1)
		       ? member_text(reading, word)
		       : NULL;
}

static char *find_message(const struct reading *reading)
{
	struct standard_bases bases = find_bases(reading);
	size_t base = MIN(bases.exception, bases.error);

	if (base == THROWN_WORDS)
		return NULL;

	char *message = result_of_what(reading, base)
				?: member_text(reading, bases.error + 1)
					   ?: leading_string(reading, base);
	/* PyTorch appends a traceback of its own. */
	char *appendix = message ? strstr(message, "\nException raised from ") : NULL;
	if (appendix)
		*appendix = '\0';
	else if (message && strlen(message) == THROWN_TEXT_BYTES - 1)
		memcpy(message + THROWN_TEXT_BYTES - sizeof("..."), "...", sizeof("..."));
	return message;
}

struct event_exception exception_describe(struct modules *modules, const struct process *process,
					  const struct throw_detail *thrown)
{
	struct reading reading = { { modules, process }, thrown };

	if (!thrown->type_count)
		return (struct event_exception){ 0 };
	return (struct event_exception){ .type = type_name(&reading),
					 .message = find_message(&reading) };
}
