#pragma once

/* A stub of the PLT jumps through a slot of the global offset table. Linkers order their stubs in
 * different ways, so the jump itself is decoded. Each architecture implements this header. */

#include "native/image.h"

/* The slot of the stub that holds `address`, which lies in `section`. */
bool plt_stub_slot(const struct image *image, const GElf_Shdr *section, uint64_t address,
		   uint64_t *slot);
