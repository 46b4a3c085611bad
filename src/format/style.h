#pragma once

/* Colours and weights of text on a terminal. */

#include <stdio.h>

#include "base/frame.h"
#include "base/text.h"

/* The terminal's codes for each look. */
#define STYLE_PLAIN "0"
#define STYLE_BOLD "1"
#define STYLE_FAINT "2"

static inline const char *style_of_kind(enum frame_kind kind)
{
	static const char *const styles[] = {
		[FRAME_PYTHON] = "1;32", [FRAME_NATIVE] = "36", [FRAME_KERNEL] = "35",
		[FRAME_MARKER] = "33",   [FRAME_JAVA] = "1;32", [FRAME_JAVASCRIPT] = "1;32",
	};

	return styles[kind];
}

static inline void style_set(FILE *stream, bool color, const char *style)
{
	if (color)
		fprintf(stream, "\033[%sm", style);
}

/* text_print(), in a style. */
static inline void style_print(FILE *stream, bool color, const char *style, const char *bytes)
{
	style_set(stream, color, style);
	text_print(stream, bytes);
	style_set(stream, color, STYLE_PLAIN);
}
