#pragma once

/* This module lists the code that a DWARF entry covers. A split unit's entries take their addresses
 * from the linked file, which libdw can do only for a .dwo file that it has opened by itself. */

#include <elfutils/libdw.h>

#include "base/cursor.h"

/* What is needed to read the addresses of a split unit. Each cursor starts at the unit's share. */
struct split_addresses {
	struct cursor entries;
	struct cursor addresses;
	struct cursor lists;
	uint64_t base;
	uint16_t version;
	uint8_t offset_bytes;
};

/* Set the first two members. */
struct range_walk {
	Dwarf_Die *entry;
	const struct split_addresses *split; /* NULL unless the entry is in a split unit */

	Dwarf_Addr start; /* the latest range */
	Dwarf_Addr end;

	Dwarf_Addr base;
	ptrdiff_t position;
	struct cursor list;
};

/* As libdw's walks: 0 for a range, which may be empty, 1 at the end and -1 for an error. */
int range_walk_next(struct range_walk *walk);
