#pragma once

/* The decoder of LZ4's frame format, in which older systemd stores cores. The format is small, and
 * liblz4 lets its caller place the state only when it is linked statically. */

#include "process/core/decoder.h"

void *lz4_start(struct arena *arena);
bool lz4_step(void *state, struct cursor *input, struct decoder_output *output);
