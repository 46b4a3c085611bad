#pragma once

/* A real file of code, as the state of a test that may also damage it. */

#include "native/unwind/cfi.h"

struct library {
	uint8_t *bytes;
	size_t size;
	struct image *image;
	struct cfi *cfi;
	uint64_t start, end; /* of the code */
};

/* The state is at first a path, or the name of one of the system's libraries. */
int open_library(void **state);
int close_library(void **state);

/* After a change to its bytes. */
void reopen(struct library *library);

#define TEST_ON(test, library)                                                         \
	((struct CMUnitTest){ #test " in " library, test, open_library, close_library, \
			      (void *)(library) })
