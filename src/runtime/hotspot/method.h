#pragma once

/* A Java method's name, file and lines, as copied from a JVM. */

#include "base/frame.h"
#include "runtime/hotspot/vm.h"

struct method_line {
	uint16_t index; /* of the first bytecode */
	uint16_t line;
};

struct java_method {
	/* Two methods that were at one address, and agree in these and in their names, are one. */
	struct method_identity {
		uint64_t code; /* the address of its bytecodes */
		uint64_t code_size;
		uint64_t pool_cache;
		uint64_t loader;
		/* The last word of its loader's record, which is Flight Recorder's number for it.
		 * Without it, a class that is loaded again at its old address would hide one in
		 * between. */
		uint64_t loader_number;
	} identity;
	char *name; /* pkg.Class.method */
	char *file; /* pkg/Class.java, or empty */
	VECTOR(struct method_line) lines;
};

/* `method` must be zeroed, and is to be cleared also after false. */
MUST_USE bool java_method_read(const struct memory *memory, const struct vm *vm, uint64_t address,
			       struct java_method *method);

bool java_method_equals(const struct java_method *left, const struct java_method *right);

/* The frame at a bytecode's index, which is negative before the first. It borrows the strings. */
struct frame java_method_frame(const struct java_method *method, int32_t index);

size_t java_method_bytes(const struct java_method *method);

void java_method_clear(struct java_method *method);
