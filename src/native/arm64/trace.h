#pragma once

/* Traces of a file's code that give an unwind rule. machine_code_infer_rule() is built from them.
 */

#include "native/arm64/paths.h"

/* The nearest place before `address` where a frame begins to be built, or 0. */
uint64_t prologue_before(struct code_reader *reader, uint64_t address);

/* The rule at `address`, if a function that begins at `entry` gets there without a call. */
bool rule_from_entry(struct code_reader *reader, uint64_t entry, uint64_t address,
		     struct unwind_rule *rule);

/* The rule by the way from a prologue before `address`. `onwards` has failed to find an exit. */
bool rule_from_prologue(const struct search *onwards, uint64_t address, bool is_return,
			struct unwind_rule *rule);
