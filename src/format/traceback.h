#pragma once

#include <stdio.h>

#include "stack/frame.h"

struct traceback_options {
	bool color;
	bool fold_cycles; /* also fold groups of frames that repeat, which Python does not */
};

/* Prints a line for each frame, in the order given. Python frames, and the folding of a frame that
 * repeats, are spelled as Python spells them. */
void traceback_print(FILE *stream, const struct frame *frames, size_t count,
		     const struct traceback_options *options);
