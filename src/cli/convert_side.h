#pragma once

/* One side of `convert`: the files and directories that it merges, as the input or as the base. */

#include "format/sides.h"
#include "profile/naming.h"
#include "profile/query_survey.h"

/* It starts zeroed, but for the first four members. */
struct convert_side {
	struct naming *naming;       /* for each file as it is read; may be NULL */
	struct query_survey *survey; /* of each file, which is then filtered by its query */
	struct time_range range;     /* of each directory */
	const char *range_flag;      /* that chose the range; NULL if none did */
	struct profile *profile;
	VECTOR(char *) paths;
	/* Since the Unix epoch, over the files that tell; 0 if none does. */
	int64_t start_ns;
	int64_t end_ns;
	size_t file_count; /* with those in directories */
	size_t dated_count;
	size_t timed_count; /* of files that tell their length */
	bool has_directory;
};

/* Adds a file. With `may_be_pattern`, a name that no file has stands for those that it matches. */
MUST_USE struct error *convert_side_add(struct convert_side *side, const char *path,
					bool may_be_pattern);

/* Reads and merges the files. Unless `is_copy`, frames are dropped as each file asks. Of a
 * directory, only files with the sample types of `like` count, unless that is NULL. */
MUST_USE struct error *convert_side_read(struct convert_side *side, bool is_copy,
					 const struct profile *like);

/* Says what range was read: in a comment, and with `says` on standard error too. */
MUST_USE struct error *convert_side_describe(const struct convert_side *side, bool says);

/* Makes the profile of `now` a comparison, and says likewise what each side was made of. */
MUST_USE struct error *convert_side_compare(struct convert_side *now, struct convert_side *base,
					    enum measure measure, bool says);

/* Warns of a file that is there more than once, in one side or in both. */
void convert_side_warn_of_repeats(const struct convert_side *now, const struct convert_side *base);

void convert_side_clear(struct convert_side *side);
