#pragma once

/* Reading text files line by line, as people save them: lines end in LF, CRLF or CR, and the text
 * is UTF-8, with or without a byte-order mark, or UTF-16 with one. */

#include "base/error.h"

/* Replaces `*text`, which is from malloc() and has a NUL after its `*size` bytes, by the same text
 * without a byte-order mark, and in UTF-8 if it was UTF-16. */
MUST_USE struct error *lines_decode(char **text, size_t *size);

/* `line` is trimmed and not empty, and may be changed. */
typedef struct error *line_visitor(void *context, char *line, size_t number);

/* Cuts decoded text into lines, in place. An error is given "NAME, line N" as its context. */
MUST_USE struct error *lines_visit(char *text, const char *name, line_visitor *visit,
				   void *context);

/* Visits the lines of a settings file, less comments. A comment starts with a # that begins a word
 * outside quotes. */
MUST_USE struct error *lines_read_settings(const char *path, line_visitor *visit, void *context);

/* Removes the blanks around a text, in place. */
char *lines_trim(char *text);

/* Removes the blanks, and then a pair of quotes around it. */
char *lines_unquote(char *text);
