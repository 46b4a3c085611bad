#pragma once

/* A summary is what the chart needs of one file of an archive: its length, and a total for each
 * service. It is a string of bytes that can be stored as it is. */

#include "format/pprof/skim.h"
#include "profile/service.h"

/* How much some samples hold, by which the work of reading them is planned. */
struct bulk {
	double weight; /* the sum of all their values */
	double sample_count;
	double stack_bytes;
};

void bulk_add(struct bulk *bulk, struct bulk more);
struct bulk bulk_of_sample(const struct skimmed_sample *sample, size_t type_count);

struct service_total {
	const char *name;
	double amount; /* of the default sample type */
	struct bulk bulk;
};

/* By these a file that was replaced is told from the one that was summarized. */
struct file_stamp {
	int64_t start;
	int64_t size;
	int64_t modified_ns;
};

struct summary_view {
	struct file_stamp stamp;
	int64_t duration_ns;
	const char *type; /* the default sample type's name; empty if the file is damaged */
	struct cursor services;
};

typedef VECTOR(uint8_t) summary_bytes;

/* Appends the summary of a file. `skim` is NULL for a damaged one. */
MUST_USE struct error *summary_append(summary_bytes *bytes, struct file_stamp stamp,
				      const struct skim *skim, enum service_source source);

/* These give false at the end, or for bytes that are no summary. The results point into them. */
bool summary_take(struct cursor *summaries, struct summary_view *out);
bool summary_take_service(struct cursor *services, struct service_total *out);
