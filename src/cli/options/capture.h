#pragma once

/* The flags that say what is captured, how often and for how long. */

#include "cli/options/options.h"
#include "record/recording.h"

enum unwind_method {
	UNWIND_TABLES,
	UNWIND_FRAME_POINTERS,
};

struct capture_choices {
	enum frame_selection selection;
	bool has_selection;
	enum unwind_method unwind;
	uint64_t max_depth;
	uint64_t max_stack_bytes;
	uint64_t max_table_bytes;
	VECTOR(const char *) debug_directories; /* ends with NULL, unless it is empty */
	struct label_rules *labels;
	bool allow_unsafe_kernel;
	bool verbose;
};

/* Fills a struct capture_choices. */
extern const struct flag_group capture_flags;

/* Fills the same, for the commands that record. */
extern const struct flag_group label_flags;

/* Fills a struct recording_options. */
extern const struct flag_group sampling_flags;

/* Fills a uint64_t with nanoseconds. */
extern const struct flag_group duration_flags;

/* The result borrows from `choices`. */
struct collector_options collector_options_for(const struct capture_choices *choices);
