#include "python/frames/source_text.h"

#include <iconv.h>
#include <stdio.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ENCODING_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define MAX_UTF8_GROWTH 3

/* A comment on one of the first two lines may say "coding: NAME". */
static bool find_encoding(const char *text, char *name, size_t size)
{
	for (int line = 0; line < 2; line++) {
		size_t length = strcspn(text, "\n");
		const char *word = memmem(text, length, "coding", strlen("coding"));

		if (word && text[strspn(text, " \t\f")] == '#' &&
		    strspn(word += strlen("coding"), ":=")) {
			word += 1 + strspn(word + 1, " \t");
			snprintf(name, size, "%.*s", (int)strspn(word, ENCODING_CHARACTERS), word);
			return true;
		}
		text += length + (text[length] != '\0');
	}
	return false;
}

/* NULL if the bytes should stay as they are. */
static char *convert(char *bytes, size_t *size)
{
	char name[32];

	if (!find_encoding(bytes, name, sizeof(name)) || strncasecmp(name, "utf", 3) == 0)
		return NULL;

	/* The C library does not know the spelling that most files use. */
	bool is_latin1 = strcasecmp(name, "latin-1") == 0 || strcasecmp(name, "latin_1") == 0;
	iconv_t converter = iconv_open("UTF-8", is_latin1 ? "ISO-8859-1" : name);
	if (converter == (iconv_t)-1)
		return NULL;

	size_t left = *size;
	size_t room = MAX_UTF8_GROWTH * left;
	AUTO_FREE char *converted = malloc(room + 1);
	char *end = converted;
	bool succeeded = converted && iconv(converter, &bytes, &left, &end, &room) != (size_t)-1;

	iconv_close(converter);
	if (!succeeded)
		return NULL;
	*end = '\0';
	*size = (size_t)(end - converted);
	return TAKE(converted);
}

void source_text_adopt(struct source_text *source, char *bytes, size_t size)
{
	char *text = convert(bytes, &size);

	if (text)
		free(bytes);
	source->text = text = text ?: bytes;

	size_t at = starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (at < size && vector_push(&source->line_starts, (uint32_t)at)) {
		while (at < size && text[at] != '\n' && text[at] != '\r')
			at++;

		bool is_pair = text[at] == '\r' && text[at + 1] == '\n';
		text[at] = '\0';
		at += is_pair ? 2 : 1;
	}
}

const char *source_text_line(const struct source_text *source, uint32_t number)
{
	return number && number <= source->line_starts.count
		       ? source->text + source->line_starts.items[number - 1]
		       : NULL;
}

void source_text_clear(struct source_text *source)
{
	free(TAKE(source->text));
	vector_free(&source->line_starts);
}
