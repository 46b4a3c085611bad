#pragma once

/* A shipment is some or all of one series' samples, as they wait in a queue: a pprof file with the
 * series' labels. A request to a store carries many. */

#include "export/bytes.h"

#define MAX_SHIPMENT_LABELS 32

struct shipment_label {
	const char *name; /* as the store calls it */
	const char *value;
};

/* It owns nothing. */
struct shipment {
	struct shipment_label labels[MAX_SHIPMENT_LABELS];
	size_t label_count;
	struct bytes pprof;
};

MUST_USE struct error *shipment_pack(const struct shipment *shipment, struct bytes *out);

/* The shipment points into `packed`. */
void shipment_unpack(const struct bytes *packed, struct shipment *shipment);

/* Packed shipments are of one series if they agree in this many bytes from their start. */
size_t shipment_labels_size(const struct bytes *packed);
