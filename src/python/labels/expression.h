#pragma once

/* Parsing the expressions of --label-from. */

#include "base/error.h"
#include "bpf/python/labels/types.h"

#define MAX_FUNCTION_NAME_BYTES 200

/* A part of an expression's text. */
struct expression_word {
	const char *start;
	size_t length;
};

struct expression_step {
	enum py_step_kind kind;
	struct expression_word name;
	uint8_t index; /* for PY_PATH_INDEX */
};

/* It points into the text. */
struct label_expression {
	struct expression_word key;
	struct expression_word function;
	struct expression_step path[PY_MAX_STEPS]; /* the variable first; unused ones are zeroed */
};

/* The error names the column at which the text goes wrong. */
MUST_USE struct error *label_expression_parse(const char *text, struct label_expression *out);
