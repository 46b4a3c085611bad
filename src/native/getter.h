#pragma once

/* A getter is a method that does nothing but return a pointer. This module recognises one by its
 * code, so that its result can be had without calling it. Each architecture implements it. */

#include "native/arch.h"

struct getter {
	enum getter_kind {
		GETTER_NONE,
		GETTER_MEMBER,   /* the word at `offset` from the object */
		GETTER_CONSTANT, /* the address at `offset` from the method */
	} kind;
	int64_t offset;
};

/* `address` is where the process has the code. */
struct getter getter_decode(const uint8_t code[GETTER_BYTES], uint64_t address);
