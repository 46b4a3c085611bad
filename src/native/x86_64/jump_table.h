#pragma once

/* A jump table lists the cases of a `switch`. This module finds the table by watching the
 * instructions that lead to the jump through it. */

#include "native/x86_64/effects.h"

#define MAX_CASES 1024

struct table_value {
	enum {
		TABLE_VALUE_OTHER,
		TABLE_VALUE_ADDRESS,  /* a constant, which may be the address of a table */
		TABLE_VALUE_DISTANCE, /* an entry of 4 bytes: how far a case is from an origin */
		TABLE_VALUE_RELATIVE, /* that entry plus the origin, which is usually the table */
		TABLE_VALUE_ABSOLUTE, /* an entry of 8 bytes: the address of a case */
	} kind;
	uint32_t table;  /* 0 if unknown */
	uint32_t origin; /* what was added to a distance */
};

/* What the instructions so far say about a jump that may follow. Starts zeroed. */
struct dispatch {
	struct table_value registers[REGISTER_PC];
	uint32_t compared_count; /* one more than the constant in the latest comparison, or 0 */
	uint32_t case_count;     /* 0 unless the latest branch was a check of the index */
};

struct jump_table {
	uint64_t address;
	uint64_t origin;
	uint32_t count;  /* of the entries that are certain to be there */
	bool is_checked; /* so those are all of them */
	bool is_relative;
};

/* Adds the instruction that ends at `end`. */
void dispatch_apply(struct dispatch *dispatch, const struct instruction *instruction, uint64_t end);

/* Adds the way that a conditional branch went. */
void dispatch_branch(struct dispatch *dispatch, const struct instruction *branch, bool is_taken);

/* False unless the indirect `jump` takes its target from a table. `table->count` is 0 if the
 * table was not found. */
bool dispatch_table(const struct dispatch *dispatch, const struct instruction *jump,
		    struct jump_table *table);

bool jump_table_case(const struct jump_table *table, const struct image *image, uint32_t index,
		     uint64_t *address);
