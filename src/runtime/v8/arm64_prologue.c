/* V8's frames are not read on arm64: see READS_V8. */

#include "runtime/v8/prologue.h"

struct v8_prologue v8_find_prologue(const struct image *image)
{
	(void)image;
	return (struct v8_prologue){ 0 };
}

bool v8_prologue_rule(const struct v8_prologue *prologue, uint64_t address,
		      struct unwind_rule *rule)
{
	(void)prologue, (void)address, (void)rule;
	return false;
}
