#pragma once

/* A source map leads from lines of generated code to the lines that their author wrote. */

#include "base/error.h"
#include "base/frame.h"
#include "base/pool.h"

/* A zeroed one is empty. */
struct source_map {
	struct table files; /* of struct generated_file, by the generated file's path */
	struct pool strings;
};

/* Adds the entries of a file. After an error the map must only be cleared. */
MUST_USE struct error *source_map_load(struct source_map *map, const char *path);

/* The frame borrows its new strings from the map. */
void source_map_apply(const struct source_map *map, struct frame *frame);

void source_map_clear(struct source_map *map);
