/* Every linker's stub is: adrp x16, page; ldr x17, [x16, offset]; ...; br x17. A landing pad may
 * come before that, and padding after it, so stubs have 16 bytes or 24. */

#include "native/symbols/plt_stub.h"

#include "native/arm64/decode.h"

#define MAX_STUB_BYTES 24

bool plt_stub_slot(const struct image *image, const GElf_Shdr *section, uint64_t address,
		   uint64_t *slot)
{
	struct code_reader reader = { .image = image };
	uint64_t last = address - address % INSTRUCTION_BYTES;

	if (is_landing_pad(arm64_word_at(&reader, last)))
		last += INSTRUCTION_BYTES;
	for (uint64_t at = last; last - at < MAX_STUB_BYTES && at >= section->sh_addr;
	     at -= INSTRUCTION_BYTES) {
		struct instruction page = arm64_decode(&reader, at);
		struct instruction load = arm64_decode(&reader, at + INSTRUCTION_BYTES);

		if (page.operation != OPERATION_ADDRESS)
			continue;
		*slot = page.target + (uint64_t)load.offset;
		return load.operation == OPERATION_LOAD && load.base == page.first;
	}
	return false;
}
