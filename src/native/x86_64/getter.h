#pragma once

/* A getter is a method that does nothing but return a pointer. This module recognises one by its
 * code, so that its result can be had without calling it. */

#include "base/util.h"

#define GETTER_BYTES 12

struct getter {
	enum getter_kind {
		GETTER_NONE,
		GETTER_MEMBER,   /* the word at `offset` from the object */
		GETTER_CONSTANT, /* the address at `offset` from the method */
	} kind;
	int64_t offset;
};

struct getter getter_decode(const uint8_t code[GETTER_BYTES]);
