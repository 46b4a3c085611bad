#pragma once

/* The code store holds the names and line tables of one process's code objects, by id. They were
 * copied when the code was first seen, so they outlive it. */

#include "base/frame.h"
#include "base/table.h"
#include "capture/sample.h"
#include "python/interpreter/version.h"

/* A zeroed store is empty. */
struct python_codes {
	struct table by_id;
	size_t bytes; /* all that it holds, for the owner to set a quota on */
};

/* Without memory the code stays unknown. */
void python_codes_add(struct python_codes *codes, const struct code_copy *code);

void python_codes_set_cell(struct python_codes *codes, uint64_t id, uint32_t cell);

/* Fills in a frame, whose strings last until the store is cleared. False if the id is unknown. */
bool python_codes_describe(const struct python_codes *codes, const struct python_version *version,
			   const struct managed_frame *raw, struct frame *frame);

void python_codes_clear(struct python_codes *codes);
