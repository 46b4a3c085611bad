#pragma once

/* Sweeping a blob's machine code, with what its kind tells about the ways into it. */

#include "runtime/hotspot/blob.h"

/* Also adds the borrowed points of a compiled method. */
MUST_USE bool blob_code_sweep(const struct memory *memory, const struct vm *vm,
			      const struct vm_object *header, struct code_blob *blob);
