#pragma once

/* Python frames and their code, as the search for a lock's owner reads them. From 3.8. */

#include "python/objects/dict.h"

/* The standard modules whose use of locks is known. */
enum code_home {
	HOME_OTHER,
	HOME_THREADING,
	HOME_IMPORTLIB,
	HOME_MULTIPROCESSING,
};

struct lock_code {
	struct object object;
	enum code_home home;
	uint64_t name;
	object_addresses names; /* of globals and attributes, by address */
	uint32_t first_line;
	bool names_acquire;
	bool names_release;
	bool releases_first; /* so it releases a lock that it has not taken itself */
};

/* An object reader that also remembers code. */
struct lock_reader {
	struct object_reader objects;
	struct table codes;
};

struct lock_frame {
	uint64_t address;
	const struct lock_code *code;
	int32_t position;
};

/* Innermost first. */
typedef VECTOR(struct lock_frame) lock_frames;

/* NULL unless that is a code object. The result lasts as long as the reader. */
const struct lock_code *lock_code_at(struct lock_reader *reader, uint64_t address);

/* The same for the code of a function. */
const struct lock_code *lock_code_of(struct lock_reader *reader, const struct object *function);

/* `name` is an interned string. */
bool lock_code_names(const struct lock_code *code, uint64_t name);

bool lock_frame_is(struct lock_reader *reader, const struct lock_frame *frame, enum code_home home,
		   const char *function);

/* The first argument, or 0. */
uint64_t lock_frame_self(struct lock_reader *reader, const struct lock_frame *frame);

/* The dict, or 0. */
uint64_t lock_frame_globals(struct lock_reader *reader, const struct lock_frame *frame);

/* Appends the names and values of the bound variables. */
void lock_frame_variables(struct lock_reader *reader, const struct lock_frame *frame,
			  dict_items *variables);

/* Fills an empty list with up to `depth` slots of the value stack, from its bottom. Those above
 * the part in use hold what was there before. */
void lock_frame_values(struct lock_reader *reader, const struct lock_frame *frame, size_t depth,
		       object_addresses *values);

/* Takes from the allowance for what is kept or gone through, which may have cost few reads. */
void lock_reader_charge(struct lock_reader *reader, size_t count);

void lock_reader_clear(struct lock_reader *reader);
