#pragma once

/* A protocol says how one kind of store wants its profiles: Pyroscope, Parca or OTLP. */

#include "export/bytes.h"
#include "export/series.h"

/* All or some of one series' samples, to go in one request. */
struct shipment {
	const struct profile *profile;
	const struct series *series;
	const user_label_list *labels;
};

struct protocol {
	const char *name;
	const char *path;
	const char *const *headers; /* ends with NULL */

	size_t max_samples;
	size_t max_bytes;   /* before compression */
	size_t max_depth;   /* 0 for any */
	bool keeps_threads; /* its sample labels make no series */
	bool retries_any_server_error;

	/* Also gives the size that `max_bytes` is about. */
	struct error *(*encode)(const struct shipment *shipment, struct bytes *body, size_t *size);

	/* What a binary reply has to complain of, from malloc(), or NULL. This member is NULL if
	 * replies are text, and their status says it all. */
	char *(*read_complaint)(const struct bytes *reply, bool is_success);
};

extern const struct protocol pyroscope_protocol;
extern const struct protocol parca_protocol;
extern const struct protocol otlp_protocol;
