#pragma once

/* One side of `convert`: the files that it merges, either as the input or as the base. */

#include "profile/naming.h"

/* A zeroed one is empty. */
struct convert_side {
	struct naming *naming; /* for each file as it is read; may be NULL */
	struct profile *profile;
	VECTOR(char *) paths;
	/* Since the Unix epoch, over the files that tell; 0 if none does. */
	int64_t start_ns;
	int64_t end_ns;
	size_t dated_count;
	size_t timed_count; /* of files that tell their length */
};

/* Adds a file. With `may_be_pattern`, a name that no file has stands for those that it matches. */
MUST_USE struct error *convert_side_add(struct convert_side *side, const char *path,
					bool may_be_pattern);

/* Reads and merges the files. Unless `is_copy`, frames are dropped as each file asks. */
MUST_USE struct error *convert_side_read(struct convert_side *side, bool is_copy);

/* Makes the profile of `now` a comparison, with comments that say what each side was made of. */
MUST_USE struct error *convert_side_compare(struct convert_side *now, struct convert_side *base);

/* Warns of a file that is there more than once, in one side or in both. */
void convert_side_warn_of_repeats(const struct convert_side *now, const struct convert_side *base);

void convert_side_clear(struct convert_side *side);
