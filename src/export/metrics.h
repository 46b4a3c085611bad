#pragma once

/* The metrics that `serve` publishes about itself. */

#include "export/outbox.h"
#include "record/recording.h"

struct metrics {
	struct recording_counts counts;
	const struct outbox_status *destinations;
	size_t destination_count;
	unsigned int open_requests;
	uint64_t cpu_apart_ns; /* which this process's clock leaves out */
};

/* In Prometheus's text format, with this process's use of memory, descriptors and CPU. */
void metrics_write(const struct metrics *metrics, FILE *stream);
