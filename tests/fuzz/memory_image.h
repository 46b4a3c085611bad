#pragma once

#include "python/interpreter/runtime.h"

/* The input of the python_memory target, which tests/tools/object_probe.c writes: this header, and
 * then every piece of the process's memory that can be read. */
struct memory_image_header {
	struct python_runtime runtime;
	uint64_t thread_pointer;
};

#define MEMORY_PIECE_BYTES 64

struct memory_piece {
	uint64_t address; /* a multiple of the size */
	uint8_t bytes[MEMORY_PIECE_BYTES];
};
