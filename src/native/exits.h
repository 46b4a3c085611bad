#pragma once

/* The exits of a function are the direct calls and jumps that leave it. Each architecture
 * implements this header. */

#include "base/vector.h"
#include "native/image.h"

#define MAX_EXITS_CODE_BYTES (512 << 10)

struct branch {
	uint64_t target;
	bool is_call;
};

typedef VECTOR(struct branch) branches;

/* Appends them. */
void exits_find(const struct image *image, struct image_symbol code, branches *exits);
