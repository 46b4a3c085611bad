#pragma once

/* A blob is one block of a JVM's generated code: a compiled method, the interpreter, or stubs. This
 * is what stacktap copies of one. All offsets count from its start. */

#include "runtime/hotspot/sweep.h"
#include "runtime/hotspot/vm.h"

enum blob_kind {
	BLOB_METHOD,
	BLOB_INTERPRETER,
	BLOB_STUB,           /* it begins as a function does */
	BLOB_ADAPTERS,       /* each of its parts does */
	BLOB_HANDLE_ENTRIES, /* each of its parts begins as an interpreted method does */
	BLOB_DISPATCH,       /* stubs that leave the stack alone, with data between them */
	BLOB_DIVERSION,      /* a stub that is jumped to, and makes up its return address */
	BLOB_ROUTINES,       /* many functions, with data between them */
};

/* A place in a compiled method at which the JVM knows the Java calls. */
struct code_point {
	uint32_t offset;
	uint32_t scope;   /* of the innermost call, in `scopes` */
	bool is_before;   /* the state is that before a bytecode, not within a call */
	bool is_borrowed; /* it is a branch to such a place */
};

struct routine {
	uint32_t start;
	uint32_t end;
	char name[56];
};

struct code_blob {
	uint64_t start;
	uint32_t size; /* up to the end of its code */
	enum blob_kind kind;
	char name[64];
	uint32_t frame_bytes;
	bool is_swept;
	struct swept_code swept;
	VECTOR(struct routine) routines;

	/* Of a compiled method. */
	uint32_t compile_id; /* never reused */
	uint64_t method;
	uint32_t body;    /* from here on it has its frame */
	uint32_t stubs;   /* its own code ends here */
	uint32_t handler; /* the stubs that its calls go through end here */
	/* A frame that is to be deoptimised returns to one of these, and keeps its true return
	 * address that far above its stack pointer. */
	uint32_t deoptimizers[2];
	uint32_t original_pc;
	VECTOR(struct code_point) points; /* in order */
	VECTOR(uint8_t) scopes;
	VECTOR(uint64_t) metadata;
};

/* Finds the blob that holds `address`, and reads all of it but its tables and its code. `blob` must
 * be zeroed. `header` is for the calls below. */
bool code_blob_identify(const struct memory *memory, const struct vm *vm, uint64_t address,
			struct code_blob *blob, struct vm_object *header);

/* Whether two that were identified are one. */
bool code_blob_is_same(const struct code_blob *left, const struct code_blob *right);

/* Most compiled methods are only ever met at their calls, and so need no sweep. */
MUST_USE bool code_blob_load(const struct memory *memory, const struct vm *vm,
			     const struct vm_object *header, bool needs_sweep,
			     struct code_blob *blob);

/* Whether the JVM makes it as it starts, and keeps it. */
bool code_blob_is_permanent(const struct code_blob *blob);

size_t code_blob_bytes(const struct code_blob *blob);

void code_blob_clear(struct code_blob *blob);
