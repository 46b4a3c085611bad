#pragma once

/* A frame program is the call-frame instructions of one function, and running it gives an unwind
 * rule. libdw can run one too, but allocates for whichever register numbers a file names, once for
 * each remembered state: 13 bytes of table make it take 140 MB. This module allocates nothing. */

#include "native/unwind/frame_table.h"
#include "native/unwind/rule.h"

/* Runs an entry's instructions as far as `address`. The rule is RULE_STATED, RULE_ROOT or
 * RULE_DAMAGED, and may point into the entry's section. */
void frame_program_run(const struct frame_entry *entry, uint64_t address, struct unwind_rule *rule);

/* For the rule at the target of a jump. A tail call arrives with at most a return address on the
 * stack. A jump to another part of the same function brings the whole frame along. */
static inline bool rule_continues_frame(const struct unwind_rule *rule)
{
	return rule->cfa.kind == RECOVER_SUM &&
	       (rule->cfa.base != REGISTER_SP || rule->cfa.offset > CALL_PUSH_BYTES);
}
