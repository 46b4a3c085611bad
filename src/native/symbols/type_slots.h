#pragma once

/* The slots of a CPython type: where each is in a static type and in a type spec, and what Python
 * calls the function in it. Both layouts are a part of CPython's binary interface. */

#include "base/util.h"

/* Positions are in words: in a type from its tp_name, and otherwise from the start of the table. */
enum {
	TYPE_BASIC_SIZE = 1,
	TYPE_ITEM_SIZE = 2,
	TYPE_AS_ASYNC = 7,
	TYPE_AS_NUMBER = 9,
	TYPE_AS_SEQUENCE = 10,
	TYPE_AS_MAPPING = 11,
	TYPE_FLAGS = 18,
	TYPE_METHODS = 26,
	TYPE_GETSETS = 28,
	TYPE_BASES = 39, /* this and the next four are filled in at run time */
	TYPE_WORDS = 46, /* in Python 2; later ones are longer */
};

enum {
	SPEC_METHODS = 64,
	SPEC_GETSETS = 73,
};

#define NO_POSITION UINT8_MAX

struct type_slot {
	const char *name; /* of its method; its C name if it serves several, or none */
	uint8_t spec_id;  /* 0 if it has none */
	uint8_t table;    /* the position of the pointer to its table; 0 if it is in the type */
	uint8_t position;
	uint8_t position_in_2;
};

/* It ends with a slot that has no name. */
extern const struct type_slot type_slots[];
