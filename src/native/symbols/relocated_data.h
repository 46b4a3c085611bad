#pragma once

/* Relocated data is the writable data of an image as the loader would leave it at address 0, so
 * that the pointers in it can be followed without a process. */

#include "base/vector.h"
#include "native/symbols/symbol_table.h"

/* Stands for a pointer into another file. */
#define DATA_FOREIGN (UINT64_MAX - 1)

struct data_segment {
	uint64_t address;
	size_t first_word;
	size_t word_count;
};

/* A zeroed one is empty. */
struct relocated_data {
	VECTOR(uint64_t) words; /* of all segments; those of the loader's own tables are 0 */
	VECTOR(struct data_segment) segments;
};

/* False if the data is too large or damaged, and without memory. Clear it in any case. */
bool relocated_data_load(struct relocated_data *data, const struct symbol_table *dynamic_symbols);

void relocated_data_clear(struct relocated_data *data);

/* The `count` words at `address`, or NULL unless all are there. */
uint64_t *relocated_data_at(const struct relocated_data *data, uint64_t address, size_t count);
