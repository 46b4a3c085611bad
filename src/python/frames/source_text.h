#pragma once

/* The text of a Python source file, cut into lines as Python cuts it. */

#include "base/vector.h"

/* A zeroed text has no lines. */
struct source_text {
	char *text;
	VECTOR(uint32_t) line_starts;
	bool is_unconverted; /* it is still in another encoding, and has more than ASCII */
};

/* Takes `bytes`, which are from malloc() and have a NUL after them. They are converted to UTF-8 if
 * the file declares another encoding. */
void source_text_adopt(struct source_text *source, char *bytes, size_t size);

/* The same for bytes that are UTF-8 whatever they declare, as those of a str are. */
void source_text_adopt_decoded(struct source_text *source, char *text, size_t size);

/* Without its ending. NULL if there is no such line. */
const char *source_text_line(const struct source_text *source, uint32_t number);

void source_text_clear(struct source_text *source);
