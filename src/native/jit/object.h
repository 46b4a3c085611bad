#pragma once

/* A JIT object is the ELF file in which a compiler describes code that it has generated. It lies in
 * the process's memory, and is mostly not linked: only its section headers say where the code is.
 * This module makes of it an image like any file's, with the process's own addresses. All of this
 * reads the process's memory, so it is for jobs. */

#include "base/vector.h"
#include "native/jit/list.h"

struct code_range {
	uint64_t start;
	uint64_t end;
};

typedef VECTOR(struct code_range) code_ranges;

struct jit_object {
	code_ranges code;
	uint32_t digest; /* as jit_object_digest() gives it */
	char *image;     /* linked, and with the code as the process has it */
	size_t image_size;
};

/* Adds the ranges of the object's code, for which it reads only the headers. */
void jit_object_add_code(const struct memory *memory, const struct jit_entry *entry,
			 code_ranges *code);

/* Fills a zeroed object, which needs clearing in any case. False if the entry's is damaged, too
 * large or without code. */
bool jit_object_read(const struct memory *memory, const struct jit_entry *entry,
		     struct jit_object *object);

/* Tells an object from another that has taken its place. False if it cannot be read. */
bool jit_object_digest(const struct memory *memory, const struct jit_entry *entry,
		       uint32_t *digest);

void jit_object_clear(struct jit_object *object);
