#include "native/exits.h"

#include "native/arm64/decode.h"

void exits_find(const struct image *image, struct image_symbol code, branches *exits)
{
	struct code_reader reader = { .image = image };

	for (uint64_t done = 0; done < MIN(code.size, MAX_EXITS_CODE_BYTES);
	     done += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(&reader, code.address + done);
		struct branch found = { next.target, next.operation == OPERATION_CALL };

		if ((found.is_call || next.operation == OPERATION_JUMP ||
		     next.operation == OPERATION_BRANCH) &&
		    found.target - code.address >= code.size && !vector_push(exits, found))
			return;
	}
}
