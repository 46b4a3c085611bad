#pragma once

/* Pushing profiles to a store, as the destination of an outbox. */

#include "export/client.h"
#include "export/protocol.h"

/* All that the options point to must outlive the sink. */
struct push_options {
	const struct protocol *protocol;
	struct client_options client; /* less the path and the headers */
	struct service_naming naming;
	const user_label_list *labels;
};

MUST_USE struct error *push_open(const struct push_options *options, struct sink **out);
