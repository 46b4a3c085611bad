#pragma once

/* This module tells from an image's dynamic symbols whether it is CPython or an extension of it, so
 * that no other file is searched for what only those have. */

#include "native/symbols/symbol_table.h"

enum python_api {
	PYTHON_API_NONE,
	PYTHON_API_2,
	PYTHON_API_3,
};

enum python_api python_api_of(const struct symbol_table *dynamic_symbols);
