#pragma once

/* A frame that no file has a rule for, such as one of generated code, is left by the code as the
 * process has it, or else by its frame pointer. Dead slots hold the return addresses of earlier
 * calls, so a word on the stack can raise a doubt, but is never taken for a caller by its look.
 * Each architecture implements this header. */

#include "native/unwind/unruled_frame.h"

/* False unless the caller is beyond doubt. `*caller_has_loose_sp` is for the next frame. */
bool unwind_find_rule(const struct unruled_frame *frame, struct unwind_rule *rule,
		      bool *caller_has_loose_sp);

/* For a thread that could not fetch the instruction at its pc, and so has executed nothing there.
 * False unless a call or a tail call took it there. */
bool unwind_rule_at_bad_target(const struct unruled_frame *frame, struct unwind_rule *rule);

/* A file's rule, as it applies to a frame whose stack pointer may be too low. False if it cannot.
 */
bool unwind_rule_for_loose_sp(const struct unwind_rule *rule, struct unwind_rule *adapted);
