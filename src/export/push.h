#pragma once

/* Pushing profiles to a store, as the destination of an outbox. */

#include "export/client.h"
#include "export/packing.h"

/* All that the options point to must outlive the sink. */
struct push_options {
	struct packing packing;
	struct client_options client; /* less the path, the content type and the headers */
};

MUST_USE struct error *push_open(const struct push_options *options, struct sink **out);
