#pragma once

/* A subset is a profile made of some of another's samples. It keeps no trace of the rest. */

#include "profile/transfer.h"

struct sample_ref {
	const struct profile_sample *sample;
};

typedef VECTOR(struct sample_ref) sample_list;

/* What a subset leaves out of each sample. Zeroed rules leave out nothing. */
struct subset_rules {
	bool (*drops_label)(const void *context, const char *key, const char *text);
	const void *context;
	size_t max_depth; /* a deeper stack loses its outer end to a marker */
};

MUST_USE struct error *subset_make(const struct profile *from, const struct sample_ref *samples,
				   size_t count, const struct subset_rules *rules,
				   struct profile **out);

/* Like transfer_stack(), with the rules' `max_depth`. */
uint32_t subset_copy_stack(struct transfer *transfer, uint32_t id, size_t max_depth);

/* Appends all the samples of a profile. */
MUST_USE struct error *subset_list_all(const struct profile *profile, sample_list *samples);
