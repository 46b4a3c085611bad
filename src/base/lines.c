#include "base/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>

#include "base/file.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_SETTINGS_MIB 64
#define ENCODING_CURE "save it as plain text in UTF-8"

static const struct {
	const char *open;
	const char *close;
} quotes[] = { { "\"", "\"" }, { "'", "'" }, { "\u201c", "\u201d" }, { "\u2018", "\u2019" } };

static struct error *decode_utf16(char **text, size_t *size)
{
	size_t unread = *size;
	size_t room = *size * 2;
	AUTO_FREE char *decoded = calloc(room + 1, 1);
	char *from = *text;
	char *to = decoded;

	if (!decoded)
		return error_oom();

	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return error_system(errno, ENCODING_CURE, "cannot read UTF-16");
	iconv(converter, &from, &unread, &to, &room);
	iconv_close(converter);
	if (unread)
		return error_new(EILSEQ, ENCODING_CURE, "its UTF-16 is damaged");
	free(*text);
	*size = (size_t)(to - decoded);
	*text = TAKE(decoded);
	return NULL;
}

struct error *lines_decode(char **text, size_t *size)
{
	if (starts_with(*text, "\xff\xfe") || starts_with(*text, "\xfe\xff"))
		return decode_utf16(text, size);
	if (starts_with(*text, BYTE_ORDER_MARK)) {
		*size -= strlen(BYTE_ORDER_MARK);
		memmove(*text, *text + strlen(BYTE_ORDER_MARK), *size + 1);
	}
	return NULL;
}

char *lines_trim(char *text)
{
	size_t length;

	text += text_trim(text, &length);
	text[length] = '\0';
	return text;
}

struct error *lines_visit(char *text, const char *name, line_visitor *visit, void *context)
{
	for (size_t number = 1; *text; number++) {
		char *line = text;
		char *end = text + strcspn(text, "\r\n");

		text = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
		/* Files that were joined have their marks in the middle. */
		while (starts_with(line, BYTE_ORDER_MARK))
			line += strlen(BYTE_ORDER_MARK);
		line = lines_trim(line);

		/* The second is the end-of-file mark of DOS. */
		struct error *error =
			*line && !equals(line, "\x1a") ? visit(context, line, number) : NULL;
		if (error)
			return error_wrap(error, "%s, line %zu", name, number);
	}
	return NULL;
}

/* The end of the quoted text that starts here, or NULL. */
static char *skip_quoted(char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
		char *close = starts_with(text, quotes[i].open)
				      ? strstr(text + strlen(quotes[i].open), quotes[i].close)
				      : NULL;

		if (close)
			return close + strlen(quotes[i].close);
	}
	return NULL;
}

char *lines_unquote(char *text)
{
	text = lines_trim(text);
	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
		const char *end = starts_with(text, quotes[i].open) ? skip_quoted(text) : NULL;

		if (end && !*end) {
			text[strlen(text) - strlen(quotes[i].close)] = '\0';
			return text + strlen(quotes[i].open);
		}
	}
	return text;
}

static char *strip_comment(char *line)
{
	for (char *at = line; *at;) {
		bool begins_word = at == line || at[-1] == ' ' || at[-1] == '\t';

		if (begins_word && *at == '#') {
			*at = '\0';
			break;
		}

		char *after = begins_word || at[-1] == '=' ? skip_quoted(at) : NULL;
		at = after ?: at + 1;
	}
	return lines_trim(line);
}

struct settings_reader {
	line_visitor *visit;
	void *context;
};

/* Text that is pasted from a page often has them in place of spaces. */
static void replace_no_break_spaces(char *line)
{
	char *to = line;

	for (; *line; line++) {
		bool is_space = starts_with(line, NO_BREAK_SPACE);

		*to++ = (char)(is_space ? ' ' : *line);
		line += is_space;
	}
	*to = '\0';
}

/* A setting with such bytes would match nothing, for no reason that its author could see. */
static struct error *check_characters(const char *line)
{
	AUTO_FREE char *valid = text_to_utf8(line);

	if (!valid)
		return error_oom();
	if (!equals(valid, line))
		return error_new(EINVAL, ENCODING_CURE, "it is not UTF-8");
	for (; *line; line++) {
		if ((unsigned char)*line < ' ' && *line != '\t')
			return error_new(EINVAL, ENCODING_CURE, "it has the control code 0x%02x",
					 *line);
	}
	return NULL;
}

static struct error *visit_setting(void *context, char *line, size_t number)
{
	const struct settings_reader *reader = context;

	replace_no_break_spaces(line);
	line = strip_comment(line);
	TRY(check_characters(line));
	return *line ? reader->visit(reader->context, line, number) : NULL;
}

struct error *lines_read_settings(const char *path, line_visitor *visit, void *context)
{
	const size_t limit = (size_t)MAX_SETTINGS_MIB << 20;
	struct settings_reader reader = { visit, context };
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t size = 0;
	AUTO_FREE char *text = fd < 0 ? NULL : read_all(fd, limit + 1, &size);

	if (!text)
		return error_system(errno, NULL, "cannot read %s", path);
	if (size > limit)
		return error_new(EFBIG, NULL, "%s is larger than the limit of %d MiB", path,
				 MAX_SETTINGS_MIB);

	struct error *error = lines_decode(&text, &size);
	if (error)
		return error_wrap(error, "%s", path);
	if (strlen(text) != size)
		return error_new(EILSEQ, ENCODING_CURE, "%s is not text", path);
	return lines_visit(text, path, visit_setting, &reader);
}
