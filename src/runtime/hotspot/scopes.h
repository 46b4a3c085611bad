#pragma once

/* The Java calls that one frame of a compiled method executes: its own, and those inlined into it.
 */

#include "runtime/hotspot/blob.h"

/* The compilers stop at 15, or 100 for calls that they must inline. */
#define MAX_SCOPES 128

#define INDEX_AT_ENTRY (-1)
#define INDEX_UNKNOWN (-2)

struct scope_chain {
	struct call_scope {
		uint64_t method;
		int32_t index; /* of the bytecode */
	} calls[MAX_SCOPES];   /* innermost first */
	size_t count;
};

/* For a place at which the JVM knows the calls. False if it is none, or its tables are damaged. */
bool scopes_at_point(const struct code_blob *blob, const struct vm *vm, uint32_t offset,
		     struct scope_chain *chain);

/* For any other place in a swept blob. It gives the calls that the points before and after have in
 * common, so at least the compiled method's own, and the innermost with the index of the one after.
 */
void scopes_between_points(const struct code_blob *blob, const struct vm *vm, uint32_t offset,
			   struct scope_chain *chain);
