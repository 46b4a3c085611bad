#pragma once

#include "native/unwind/frame_table.h"
#include "native/unwind/rule.h"

/* Runs an entry's call-frame instructions as far as `address`. The rule is RULE_STATED, RULE_ROOT
 * or RULE_DAMAGED, and may point into the entry's section.
 *
 * libdw can do this too, but it allocates for whichever register numbers a file names, once for
 * each remembered state: 13 bytes of table make it take 140 MB. This allocates nothing. */
void frame_program_run(const struct frame_entry *entry, uint64_t address, struct unwind_rule *rule);
