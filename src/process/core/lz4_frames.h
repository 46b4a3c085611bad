#pragma once

/* The decoder of lz4. The library's own reader of frames takes an allocator only through a function
 * that its shared library need not export. So this follows the frames, and the library decodes
 * their blocks. */

#include "process/core/decoder.h"

void *lz4_frames_start(struct arena *arena);
bool lz4_frames_step(void *state, struct cursor *input, struct decoder_output *output);
