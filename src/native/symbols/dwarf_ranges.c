#include "native/symbols/dwarf_ranges.h"

#include <dwarf.h>

#include "native/leb128.h"

#define ADDRESS_BYTES 8

/* Before a table of lists: its length, then a version, two sizes and a count. */
#define LIST_HEADER_BYTES(offset_bytes) ((offset_bytes) == 8 ? 20U : 12U)

static struct cursor value_of(const struct split_addresses *split, const Dwarf_Attribute *attribute)
{
	struct cursor value = split->entries;

	cursor_take(&value, (uintptr_t)attribute->valp - (uintptr_t)value.bytes);
	return value;
}

/* A failure is left in `source`, from which the number came. */
static uint64_t address_by_number(const struct split_addresses *split, uint64_t number,
				  struct cursor *source)
{
	struct cursor table = split->addresses;

	cursor_take(&table, MIN(number, table.size) * ADDRESS_BYTES);

	uint64_t address = cursor_unsigned(&table, ADDRESS_BYTES);
	source->failed |= table.failed;
	return address;
}

static uint64_t take_numbered_address(const struct split_addresses *split, struct cursor *source)
{
	return address_by_number(split, cursor_uleb128(source), source);
}

static bool read_address(const struct split_addresses *split, const Dwarf_Attribute *attribute,
			 Dwarf_Addr *address)
{
	struct cursor value = value_of(split, attribute);
	unsigned int form = attribute->form;

	if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index)
		*address = take_numbered_address(split, &value);
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		*address = address_by_number(
			split, cursor_unsigned(&value, form - DW_FORM_addrx1 + 1), &value);
	else
		return false;
	return !value.failed;
}

static int read_only_range(struct range_walk *walk)
{
	Dwarf_Attribute low, high;
	Dwarf_Word size;

	if (!dwarf_attr(walk->entry, DW_AT_low_pc, &low) ||
	    !dwarf_attr(walk->entry, DW_AT_high_pc, &high))
		return 1;
	if (!read_address(walk->split, &low, &walk->start))
		return -1;
	if (read_address(walk->split, &high, &walk->end))
		return 0;
	if (dwarf_formudata(&high, &size) != 0)
		return -1;
	walk->end = walk->start + size;
	return 0;
}

static void find_list(struct range_walk *walk, const Dwarf_Attribute *attribute)
{
	const struct split_addresses *split = walk->split;
	struct cursor value = value_of(split, attribute);

	walk->base = split->base;
	walk->list = split->lists;
	if (attribute->form == DW_FORM_rnglistx) {
		uint64_t number = cursor_uleb128(&value);

		cursor_take(&walk->list, LIST_HEADER_BYTES(split->offset_bytes));
		value = walk->list;
		cursor_take(&value, MIN(number, value.size) * split->offset_bytes);
	} else if (attribute->form != DW_FORM_sec_offset) {
		value.failed = true;
	}
	cursor_take(&walk->list, cursor_unsigned(&value, split->offset_bytes));
	walk->list.failed |= value.failed;
}

/* These two give false at the end of the list. An entry that sets the base is an empty range. */
static bool read_old_entry(struct range_walk *walk)
{
	uint64_t first = cursor_unsigned(&walk->list, ADDRESS_BYTES);
	uint64_t second = cursor_unsigned(&walk->list, ADDRESS_BYTES);

	if (first == UINT64_MAX) {
		walk->base = second;
	} else {
		walk->start = walk->base + first;
		walk->end = walk->base + second;
	}
	return first || second;
}

static bool read_entry(struct range_walk *walk)
{
	struct cursor *list = &walk->list;

	switch (cursor_byte(list)) {
	case DW_RLE_end_of_list:
		return false;
	case DW_RLE_base_addressx:
		walk->base = take_numbered_address(walk->split, list);
		break;
	case DW_RLE_startx_endx:
		walk->start = take_numbered_address(walk->split, list);
		walk->end = take_numbered_address(walk->split, list);
		break;
	case DW_RLE_startx_length:
		walk->start = take_numbered_address(walk->split, list);
		walk->end = walk->start + cursor_uleb128(list);
		break;
	case DW_RLE_offset_pair:
		/* Counted from 0, it is in a function that the linker has discarded. */
		walk->start = walk->base + cursor_uleb128(list);
		walk->end = walk->base + cursor_uleb128(list);
		if (!walk->base)
			walk->end = walk->start;
		break;
	default: /* The others hold addresses, which no linker has filled in. */
		list->failed = true;
	}
	return true;
}

static int next_in_split_unit(struct range_walk *walk)
{
	Dwarf_Attribute attribute;

	if (!walk->position++) {
		if (!dwarf_attr(walk->entry, DW_AT_ranges, &attribute))
			return read_only_range(walk);
		find_list(walk, &attribute);
	} else if (!walk->list.bytes) {
		return 1;
	}
	walk->start = walk->end = 0;

	bool has_more = walk->split->version < 5 ? read_old_entry(walk) : read_entry(walk);
	return walk->list.failed ? -1 : !has_more;
}

int range_walk_next(struct range_walk *walk)
{
	if (walk->split)
		return next_in_split_unit(walk);
	walk->position =
		dwarf_ranges(walk->entry, walk->position, &walk->base, &walk->start, &walk->end);
	return walk->position < 0 ? -1 : walk->position == 0;
}
