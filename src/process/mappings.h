#pragma once

/* The executable mappings of one process, by address. */

#include "base/vector.h"
#include "process/files.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	struct mapped_file *file; /* NULL for the vDSO, generated code and a skipped one */
	uint64_t seen_at;         /* the time of the change or the scan that showed it */
	bool is_vdso;
	bool is_skipped;   /* it came in a flood, so its file is unknown until a scan */
	bool is_copy;      /* the memory is anonymous, and holds the file's code */
	bool is_permanent; /* the process cannot unload it; set only once that matters */
};

/* A process's executable memory: sorted, and without overlaps. Each holds a reference to its
 * file. What was unmapped stays until something replaces it, which is harmless: no code runs
 * there. */
typedef VECTOR(struct mapping) mapping_list;

#define MAX_MAPPINGS 16384

/* NULL if nothing is mapped there. */
const struct mapping *mappings_find(const mapping_list *mappings, uint64_t address);

/* Whether laying `added` over the mappings would give an address other code. */
bool mappings_differ_at(const mapping_list *mappings, const struct mapping *added);

/* Lays `added` over what is there, and takes its reference. Without room it still removes what it
 * can, so that no address is read against a file that has gone. */
void mappings_insert(mapping_list *mappings, struct file_table *files, const struct mapping *added);

/* `copy` must be empty, and stays so without memory. */
void mappings_copy(mapping_list *copy, const mapping_list *original, struct file_table *files);

void mappings_clear(mapping_list *mappings, struct file_table *files);
