#pragma once

#include "native/image.h"

/* A method that does nothing but return a pointer. */
struct getter {
	enum getter_kind {
		GETTER_NONE,
		GETTER_MEMBER,   /* the word at `offset` from the object */
		GETTER_CONSTANT, /* the address at `offset` from the method */
	} kind;
	int64_t offset;
};

struct getter getter_decode(const struct image *image, uint64_t address);
