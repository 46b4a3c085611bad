#pragma once

/* The functions that watch's rules name: asking for their probes, and explaining one that is not
 * found. */

#include "collect/probes.h"
#include "watch/gaps.h"
#include "watch/rules.h"

/* Fills in the requests of `probes`, one for each rule. They borrow from the rules. */
void watch_functions_request(const struct watch_rules *rules, struct probes *probes);

/* Why a rule has found no function so far, with the near matches; NULL if it has found one. */
MUST_USE struct error *watch_functions_explain(const struct watch_rules *rules,
					       const struct probes *probes, uint32_t number);

/* Adds what the probes of a rule have left out. */
void watch_functions_add_gaps(const struct watch_rule *rule, const struct probe_findings *findings,
			      struct watch_gaps *gaps);
