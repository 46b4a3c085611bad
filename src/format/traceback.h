#pragma once

/* Printing one stack as a traceback. */

#include <stdio.h>

#include "python/frames/cell.h"
#include "python/objects/locals.h"
#include "shape/shaping.h"

struct traceback_options {
	struct stack_layout layout;
	bool color;
	bool fold_cycles;   /* also fold groups of frames that repeat, which Python does not */
	bool shorten_paths; /* of native sources, which are often deep in a build directory */
	size_t folded_wait_count; /* of the frames that were cut off its inner end */
	/* Both are optional, and get a pointer into the array that is being printed. The first
	 * gives the frame's line of source in UTF-8, unstripped, or NULL; it is needed only until
	 * the next call. The second prints whole lines under that. With it, no frames are folded.
	 */
	const char *(*source_line)(void *context, const struct frame *frame);
	void (*print_under)(void *context, const struct frame *frame, FILE *stream);
	void *context;
};

/* Prints a line for each frame; `frames` is outermost first. Python frames, source lines and the
 * folding of a frame that repeats are spelled as Python 3.11 spells them. */
void traceback_print(FILE *stream, const struct frame *frames, size_t count,
		     const struct traceback_options *options);

/* A line under a frame. `value` is the variable's, as it is to be shown. */
void traceback_print_local(FILE *stream, const struct python_local *local, const char *value,
			   bool color);

/* A frame's file as it is shown beside its name, which for Java has the package already. It lasts
 * until the end of the block. */
#define traceback_file_of(frame)                                \
	((frame)->kind == FRAME_JAVA ? base_name((frame)->file) \
				     : cell_title_or(frame, (frame)->file))

bool traceback_frames_look_alike(const struct frame *left, const struct frame *right);
