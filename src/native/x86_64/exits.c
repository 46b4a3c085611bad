#include "native/exits.h"

#include "native/x86_64/decode.h"

void exits_find(const struct image *image, struct image_symbol code, branches *exits)
{
	struct code_reader reader = { .image = image };
	struct instruction next;

	for (uint64_t done = 0; done < MIN(code.size, MAX_EXITS_CODE_BYTES) &&
				x86_64_decode(&reader, code.address + done, &next);
	     done += next.info.length) {
		struct branch found = { .is_call = next.info.mnemonic == ZYDIS_MNEMONIC_CALL };

		if (next.info.raw.imm[0].is_relative &&
		    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&next.info, &next.operands[0],
							  code.address + done, &found.target)) &&
		    found.target - code.address >= code.size && !vector_push(exits, found))
			return;
	}
}
