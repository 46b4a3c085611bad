#pragma once

/* Packing an interval's profile into shipments, each with its labels in the form that the store
 * keeps and within that store's limits. */

#include "export/outbox.h"
#include "export/protocol.h"
#include "export/series.h"

struct packing {
	const struct protocol *protocol;
	struct service_naming naming;
	const user_label_list *labels;
	bool keeps_threads; /* samples keep all their labels */
};

/* Posts the shipments. Each one's weight is the number of bytes that the store will count. */
MUST_USE struct error *packing_post(const struct packing *packing, const struct profile *profile,
				    struct outbox *outbox);
