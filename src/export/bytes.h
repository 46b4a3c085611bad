#pragma once

/* Profiles and requests that are encoded in memory, ready to be sent or stored. */

#include "format/format.h"

/* An encoded profile or request, from malloc(). */
struct bytes {
	char *data;
	size_t size;
};

/* `options` may be NULL. */
MUST_USE struct error *bytes_from_profile(enum format format, const struct profile *profile,
					  const struct format_options *options, struct bytes *out);

/* Closes a stream from open_memstream() over `bytes`. If that fails, or `error` says that writing
 * did, it frees the bytes and gives the error. */
MUST_USE struct error *bytes_finish(struct bytes *bytes, FILE *stream, struct error *error);

/* The size of what is in a gzip file of less than 4 GiB. */
size_t bytes_unzipped_size(const struct bytes *gzipped);

/* Base64 with padding. NULL without memory. */
char *bytes_to_base64(const char *data, size_t size);
