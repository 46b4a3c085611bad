#pragma once

/* A subset is a profile made of some of another's samples. It keeps no trace of the rest. */

#include "profile/model.h"

struct sample_ref {
	const struct profile_sample *sample;
};

typedef VECTOR(struct sample_ref) sample_list;

/* What a subset leaves out of each sample. Zeroed rules leave out nothing. */
struct subset_rules {
	bool (*drops_label)(const void *context, const char *key);
	const void *context;
	size_t max_depth; /* a deeper stack loses its outer end to a marker */
};

MUST_USE struct error *subset_make(const struct profile *from, const struct sample_ref *samples,
				   size_t count, const struct subset_rules *rules,
				   struct profile **out);
