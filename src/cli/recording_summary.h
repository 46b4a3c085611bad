#pragma once

/* The summary of a recording on standard error: its progress, its counts and where the result
 * is. */

#include "cli/options/output.h"
#include "cli/unnamed_files.h"
#include "record/recording.h"

/* The share of stacks that are whole. It is rounded down, so that 100% means all. */
double summary_whole_percent(const struct recording_counts *counts);

void summary_show_progress(const struct recording_counts *counts, uint64_t elapsed_ns,
			   uint64_t duration_ns);

struct summary {
	const struct command *command; /* the cures are in terms of its flags */
	const struct recording *recording;
	uint64_t elapsed_ns;

	const struct unnamed_files *unnamed;
	struct collector *collector;
	bool keeps_addresses; /* the result does, so that it can be named later */
};

void summary_show_counts(const struct summary *summary);

/* Where the result is, and the command that views it. */
void summary_show_file(const struct output_settings *output);
