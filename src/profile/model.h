#pragma once

/* The inside of a profile, for the code that writes or reads a format. It has room for all that a
 * pprof file can say.
 *
 * Strings are numbered from 0, which is the empty one. Everything else has an id from 1, and 0
 * means none. Entries are compared as bytes, so none of these structs has padding. */

#include "base/pool.h"
#include "profile/profile.h"

/* The names of the mappings that tell a frame's kind. Any other holds native frames. */
#define MAPPING_PYTHON "[python]"
#define MAPPING_JAVA "[java]"
#define MAPPING_JAVASCRIPT "[javascript]"
#define MAPPING_KERNEL "[kernel]"
#define MAPPING_MARKER "[marker]"
#define MAPPING_NO_MODULE "[native]"

struct profile_value_type {
	uint32_t type;
	uint32_t unit;
};

enum mapping_flag {
	MAPPING_HAS_FUNCTIONS = 1 << 0,
	MAPPING_HAS_FILENAMES = 1 << 1,
	MAPPING_HAS_LINE_NUMBERS = 1 << 2,
	MAPPING_HAS_INLINE_FRAMES = 1 << 3,
};

struct profile_mapping {
	uint64_t start;
	uint64_t limit;
	uint64_t file_offset;
	uint32_t flags;
	uint32_t roles; /* of enum module_role */
	uint32_t file;
	uint32_t build_id;
};

struct profile_function {
	uint32_t name;
	uint32_t system_name;
	uint64_t file;
	int64_t start_line;
};

struct profile_line {
	uint64_t function;
	int64_t line;
	int64_t column;
};

struct profile_location {
	uint64_t address;
	uint32_t is_folded;
	uint32_t is_in_evaluator;
	uint32_t mapping;
	uint32_t line_count;
	struct profile_line lines[]; /* innermost first */
};

struct profile_label {
	uint64_t key;
	uint32_t text;
	uint32_t unit;
	int64_t number;
};

struct profile_sample {
	uint32_t stack;
	uint32_t labels;
	int64_t values[]; /* one for each sample type */
};

/* When a part of a sample's time was spent. pprof has no room for this. */
struct profile_span {
	struct span span;
	uint32_t stack;
	uint32_t labels;
};

struct profile {
	VECTOR(struct profile_value_type) sample_types;
	uint32_t default_sample_type; /* a type's name; empty for the last type */
	struct profile_value_type period_type;
	int64_t period;
	int64_t time_ns;
	int64_t duration_ns;
	VECTOR(uint32_t) comments;
	struct table cells; /* of the uint32_t numbers of notebook cells, by their file's string */
	uint32_t drop_frames;
	uint32_t keep_frames;
	uint32_t doc_url;
	uint32_t main_mapping;

	struct pool strings;
	struct pool mappings;
	struct pool functions;
	struct pool locations;
	struct pool stacks;                /* arrays of location ids, innermost first */
	struct pool label_sets;            /* arrays of struct profile_label */
	struct table samples;              /* of struct profile_sample */
	VECTOR(struct profile_span) spans; /* in no order; only those of a fresh recording */
	bool is_out_of_memory;
};

/* A profile that has yet to be given its sample types. NULL without memory. */
struct profile *profile_new_blank(void);

/* Gives a profile that has no samples yet one more sample type. */
MUST_USE struct error *profile_add_type(struct profile *profile, const char *type,
					const char *unit);

/* These store an entry unless an equal one is there, and give its number or id. When memory runs
 * out they give 0 and store nothing more until profile_check() has reported it. */
uint32_t profile_intern_string(struct profile *profile, const char *bytes);
uint32_t profile_intern_mapping(struct profile *profile, const struct profile_mapping *mapping);
uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_intern_location(struct profile *profile, const struct profile_location *location);
uint32_t profile_intern_stack(struct profile *profile, const uint32_t *locations, size_t count);
/* Sorts `labels` by key first. */
uint32_t profile_intern_labels(struct profile *profile, struct profile_label *labels, size_t count);

/* Likewise, the stack of these frames, which are outermost first. */
uint32_t profile_intern_frames(struct profile *profile, const struct frame *frames, size_t count);

/* Likewise, the set of these labels, less those with an empty text. */
uint32_t profile_intern_label_texts(struct profile *profile, const struct label *labels,
				    size_t count);

/* Likewise, notes that a file is that cell, unless it is 0. A cell that ran again has the later. */
void profile_note_cell(struct profile *profile, uint32_t file, uint32_t cell);

/* calloc(), for building an entry. A failure is left for profile_check(). */
void *profile_scratch(struct profile *profile, size_t count, size_t size);

MUST_USE struct error *profile_check(struct profile *profile);

/* Adds `values` to the sample with this stack and label set. Begins with profile_check(). */
MUST_USE struct error *profile_add_sample(struct profile *profile, uint32_t stack, uint32_t labels,
					  const int64_t *values);

/* The position of the default sample type. */
size_t profile_default_type(const struct profile *profile);

/* The position of the type that counts samples, or else of the default one. */
size_t profile_count_type(const struct profile *profile);

static inline const char *profile_string(const struct profile *profile, uint32_t number)
{
	return pool_bytes(&profile->strings, number);
}

static inline const char *profile_default_type_name(const struct profile *profile)
{
	return profile_string(profile,
			      profile->sample_types.items[profile_default_type(profile)].type);
}

/* 0 if the file is not known to be a cell. */
static inline uint32_t profile_cell(const struct profile *profile, uint32_t file)
{
	const uint32_t *cell = table_find(&profile->cells, &file, sizeof(file));

	return cell ? *cell : 0;
}

static inline const struct profile_mapping *profile_mapping(const struct profile *profile,
							    uint32_t id)
{
	return pool_bytes(&profile->mappings, id - 1);
}

static inline const struct profile_function *profile_function(const struct profile *profile,
							      uint32_t id)
{
	return pool_bytes(&profile->functions, id - 1);
}

static inline const struct profile_location *profile_location(const struct profile *profile,
							      uint32_t id)
{
	return pool_bytes(&profile->locations, id - 1);
}

static inline const uint32_t *profile_stack(const struct profile *profile, uint32_t id,
					    size_t *count)
{
	*count = pool_size(&profile->stacks, id - 1) / sizeof(uint32_t);
	return pool_bytes(&profile->stacks, id - 1);
}

static inline const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
							 size_t *count)
{
	*count = pool_size(&profile->label_sets, id - 1) / sizeof(struct profile_label);
	return pool_bytes(&profile->label_sets, id - 1);
}
