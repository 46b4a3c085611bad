#pragma once

/* What stays the same while a JVM runs: its release, its layout, where its code lies, and the
 * counters that tell when it may have freed some. */

#include "bpf/records.h"
#include "native/image.h"
#include "runtime/hotspot/layout.h"

#define OLDEST_JDK 8
#define NEWEST_JDK 25
#define MAX_CODE_HEAPS 4

/* The addresses that a libjvm's symbols give. All but the tables are 0 if it is stripped. */
struct vm_symbols {
	uint64_t tables[TABLE_VARIABLE_COUNT];
	uint64_t sweeps;
	uint64_t markings;
	uint64_t has_dense_points;
	uint64_t stub_list;
};

/* False unless the image is a HotSpot libjvm. */
bool vm_symbols_find(const struct image *image, struct vm_symbols *symbols);

void vm_symbols_move(struct vm_symbols *symbols, uint64_t bias);

struct code_heap {
	uint64_t start;
	uint64_t end;
	uint64_t map; /* a byte for each segment, which leads back to its block's first */
	uint8_t segment_shift;
};

/* The indexes of struct runtime_counts. */
enum {
	COUNT_OF_CODE,
	COUNT_OF_CLASSES
};

/* What COUNT_OF_CODE counts. */
enum code_counter {
	COUNTS_NOTHING,
	COUNTS_SWEEPS,      /* up to JDK 19 */
	COUNTS_MARKINGS,    /* their starts and their ends */
	COUNTS_COLLECTIONS, /* of all kinds, which is right too but doubts more */
};

enum vm_state {
	VM_STARTING,
	VM_READABLE,
	VM_UNKNOWN, /* a release or a layout that stacktap does not know */
};

struct vm {
	enum vm_state state;
	uint32_t version;
	char release[64];
	const char *lack; /* as vm_layout_lack() */
	struct vm_symbols symbols;
	struct vm_layout layout;
	struct code_heap heaps[MAX_CODE_HEAPS];
	uint64_t call_stub_return; /* where the outermost Java frame of each run returns to */
	bool has_dense_points;     /* DebugNonSafepoints is on */
	enum code_counter code_counter;
	__u64 counters[RUNTIME_COUNTERS];
};

/* Fills in a zeroed one that has its symbols. */
void vm_read(const struct memory *memory, struct vm *vm);

/* NULL if the address is in none. */
const struct code_heap *vm_heap_at(const struct vm *vm, uint64_t address);

/* Whether a class, or code, that was running when the counts were `since` may have been freed by
 * the time that they were `until`. Counts that are not known are taken as those of the start. */
bool vm_may_have_freed_class(const struct runtime_counts *since,
			     const struct runtime_counts *until);
bool vm_may_have_freed_code(const struct vm *vm, const struct runtime_counts *since,
			    const struct runtime_counts *until);
