#pragma once

/* The relocations that unwind tables and DWARF use. Each architecture numbers them in its way. */

#include "base/util.h"

struct relocation_kind {
	uint8_t size;     /* of the field; 0 for any other relocation */
	bool is_relative; /* to the field's own address */
};

struct relocation_kind relocation_kind_of(uint32_t type);
