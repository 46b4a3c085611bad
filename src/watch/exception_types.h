#pragma once

/* The TYPE of `--on raise:TYPE`, as BPF needs it. */

#include "collect/collector.h"

MUST_USE struct error *type_filter_parse(const char *text, struct type_filter *filter);

/* Tells BPF where a Python process has the built-in types that the filters name. Call it before
 * the process gets its probes. */
void type_filters_locate(struct collector *collector, const struct process *process);
