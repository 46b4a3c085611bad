#pragma once

/* A protocol says how one kind of store wants its profiles: Pyroscope, Parca or OTLP. */

#include "export/shipment.h"
#include "profile/model.h"

/* The two labels that every series has. */
#define LABEL_PROFILE_NAME "__name__"
#define LABEL_SERVICE_NAME "service_name"

/* Pyroscope's default limits, which OTLP keeps to as well, since its receiver may be Pyroscope.
 * The size is half of the burst that its rate limit allows, and the rate half of that limit's. A
 * deeper stack would lose its inner end, silently. */
#define PYROSCOPE_MAX_SAMPLES 16000
#define PYROSCOPE_MAX_BYTES (1 << 20)
#define PYROSCOPE_MAX_DEPTH 1000
#define PYROSCOPE_BYTES_PER_SECOND (2 << 20)

/* What the body of a reply says. */
struct receipt {
	bool is_genuine;  /* it is what the protocol answers after a success */
	int64_t rejected; /* how many profiles the store left out even so */
	char *complaint;  /* from malloc(); NULL if there is none, or if the body is plain text */
};

struct protocol {
	const char *name;
	const char *path;
	const char *content_type;   /* of requests and of replies */
	const char *const *headers; /* any others; ends with NULL */

	size_t max_samples;      /* in a shipment */
	size_t max_depth;        /* 0 for any */
	size_t max_bytes;        /* in a request, before compression */
	size_t bytes_per_second; /* likewise; 0 for any */

	bool ignores_sample_labels;
	bool types_by_period; /* the store may take the name of a profile from its period's type */
	bool is_all_or_nothing; /* a request that is refused leaves nothing in the store */
	bool retries_any_server_error;
	bool allows_bare_success; /* any 2xx without a body will do, even with no content type */

	/* The store's name for one of stacktap's labels, or NULL if it has no use for it. This
	 * member is NULL if the names are the same. */
	const char *(*label_name)(const char *key);

	/* Into how many profiles the store would take this one apart. NULL if it is always one. */
	size_t (*count_profiles)(const struct profile *profile);

	struct error *(*encode)(const struct shipment *shipments, size_t count, struct bytes *body);
	struct receipt (*read_reply)(const struct bytes *body, bool is_success);
};

extern const struct protocol pyroscope_protocol;
extern const struct protocol parca_protocol;
extern const struct protocol otlp_protocol;
