#pragma once

/* The formats in which a profile can be written: choosing one, and writing in it. */

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"
#include "shape/shaping.h"

enum format {
	FORMAT_PPROF,
	FORMAT_TEXT,
	FORMAT_FOLDED,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMAT_SPEEDSCOPE,
	FORMAT_TRACE,
};

/* Finds a format by the value of --format. The error lists the choices. */
MUST_USE struct error *format_by_name(const char *name, enum format *format);

/* Finds a format by the longest extension of `path` that names one. The error lists the choices. */
MUST_USE struct error *format_by_extension(const char *path, enum format *format);

/* The name of each format in turn, and then NULL. */
const char *format_name_at(size_t index);

/* The usual extension, with its dot. */
const char *format_extension(enum format format);

/* Whether the format shows a profile's spans. */
bool format_keeps_time_order(enum format format);

struct format_options {
	bool color;                 /* text only */
	int columns;                /* text only: those of the terminal, or 0 */
	struct stack_layout layout; /* text, and for folded the direction */
	bool by_share; /* a comparison is of shares of each side's total, not of amounts */
	const struct own_code *own; /* text and html; may be NULL */
	/* Gives the text of a frame's line, as in struct traceback_options. It may be NULL. The
	 * text format asks for the few lines that it shows, and html for all that it holds. */
	const char *(*source_line)(void *context, const struct frame *frame);
	void *source_context;
};

MUST_USE struct error *format_write_profile(enum format format, const struct profile *profile,
					    const struct format_options *options, FILE *stream);
