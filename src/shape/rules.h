#pragma once

/* The inside of a shaping: rules.c fills it in, and shaping.c follows it. */

#include "shape/shaping.h"
#include "shape/simplify.h"
#include "shape/source_map.h"

/* Where a setting came from. A later one in this list wins. */
enum origin {
	ORIGIN_DEFAULT,
	ORIGIN_ENVIRONMENT,
	ORIGIN_FILE,
	ORIGIN_CALLER
};

/* A number, a switch or one of a few choices. */
struct setting {
	size_t value;
	enum origin origin;
};

struct shaping {
	struct source_map source_map;
	struct simplifier simplifier;
	struct pool excluded_files;
	struct pool excluded_modules;
	struct pool excluded_symbols;
	struct pool boundaries;
	struct own_code own;
	struct query query;
	struct setting group_by; /* only its origin */
	struct setting frames;
	struct setting drop_unknown;
	struct setting stop_at_python;
	struct setting skip;
	struct setting limit; /* 0 for none */
	struct setting no_simplify;
	struct setting reverse;
	struct setting style;
	bool is_requested;
};
