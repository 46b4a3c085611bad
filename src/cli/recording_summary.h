#pragma once

/* The summary of a recording on standard error: its progress, its counts and where the result
 * is. */

#include "cli/options/output.h"
#include "record/recording.h"

/* The share of stacks that are whole. It is rounded down, so that 100% means all. */
double summary_whole_percent(const struct recording_counts *counts);

void summary_show_progress(const struct recording_counts *counts, uint64_t elapsed_ns,
			   uint64_t duration_ns);

/* The cures are in terms of the command's flags. */
void summary_show_counts(const struct command *command, const struct recording_counts *counts,
			 uint64_t elapsed_ns);

/* Where the result is, and the command that views it. */
void summary_show_file(const struct output_settings *output);
