#pragma once

/* Skimming a pprof file gives the labels and values of its samples without decoding their stacks,
 * which is nearly all the cost of reading it. The stacks of chosen samples can be had afterwards.
 */

#include "base/cursor.h"
#include "format/pprof/arena.h"
#include "format/pprof/wire.h"
#include "profile/model.h"

struct skimmed_sample {
	struct cursor message;
	struct cursor stack; /* as it is encoded, innermost first */
	uint32_t labels;     /* a label set of the outline */
	int64_t *values;     /* one for each sample type; the caller may change them */
	bool is_chosen;
};

/* The locations, functions, mappings or strings of a file, still encoded. */
struct skimmed_entries {
	VECTOR(struct cursor) messages;
	struct table positions; /* of size_t, by id; filled only if ids do not follow positions */
};

/* What one may hold, in MiB, stored and also decompressed. */
#define MAX_SKIMMED_MIB 64

struct skim {
	struct profile *outline; /* the header and the label sets, without samples */
	VECTOR(struct skimmed_sample) samples;
	size_t stored_size;

	VECTOR(uint8_t) content;
	VECTOR(uint8_t) header; /* the fields that are none of the entries below, nor samples */
	struct skimmed_entries mappings;
	struct skimmed_entries locations;
	struct skimmed_entries functions;
	struct skimmed_entries strings;
	struct arena arena;
	WireProfile message; /* what has been decoded */
};

/* `bytes` may be gzipped. Call skim_clear() whatever this gives. */
MUST_USE struct error *skim_open(struct skim *skim, const void *bytes, size_t size);

/* A profile of the samples that are chosen. Call it once. */
MUST_USE struct error *skim_take_chosen(struct skim *skim, struct profile **out);

/* Accepts a zeroed one. */
void skim_clear(struct skim *skim);
