#pragma once

#include "collect/collector.h"
#include "profile/profile.h"

#define DEFAULT_RATE_HZ 99
#define MAX_RATE_HZ 10000

struct recording_options {
	uint32_t rate_hz; /* 0 for the default */
};

/* Counts since the recording started. */
struct recording_counts {
	uint64_t samples; /* lost ones too */
	uint64_t whole;
	uint64_t by_cause[CAUSE_COUNT];
	uint64_t damaged_files;
};

/* Samples a collector's processes, and sums their stacks up. */
struct recording;

/* `collector` must outlive the result, and serves no other recording meanwhile. */
MUST_USE struct error *recording_start(struct collector *collector,
				       const struct recording_options *options,
				       struct recording **out);

/* Accepts NULL. */
void recording_free(struct recording *recording);

/* Does the recording's work for a short while, as collector_wait() does. */
void recording_wait(struct recording *recording, uint64_t deadline, int fd);

/* Takes no more samples, and handles those that are under way. */
void recording_stop(struct recording *recording);

/* Gives what was recorded since the last harvest. It may reset the collector. */
MUST_USE struct error *recording_harvest(struct recording *recording, struct profile **out);

const struct recording_counts *recording_counts(const struct recording *recording);
