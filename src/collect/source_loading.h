#pragma once

/* Finds the texts of a source, in files or in its process's memory, and gives their lines. */

#include "collect/source_owner.h"

/* Keeps the text that a source has now, for when its process and perhaps its file have gone. A
 * file is given up sooner than otherwise, since samples wait meanwhile. */
void source_load_early(struct source_lines *sources, struct owner *owner, struct source *source);

/* Loads a source that is not loaded. `model` is NULL, or one that has just been loaded from the
 * same files for an owner that is no younger, which spares reading them again. */
void source_load(struct source_lines *sources, struct owner *owner, struct source *source,
		 const struct source *model);

/* The line of a frame, or NULL. It warns of the first problem of each kind. */
const char *source_line_of(struct source_lines *sources, const struct owner *owner,
			   const struct source *source, const struct frame *frame);

void source_warn(struct source_lines *sources, enum source_problem problem,
		 const struct owner *owner, const char *path);
