#pragma once

/* An image's machine code tells about its frames where tables do not. Each architecture implements
 * this header in a folder of its own, x86_64/ or arm64/. */

#include "native/unwind/callees.h"
#include "native/unwind/frame_table.h"
#include "native/unwind/rule.h"
#include "process/memory.h"

/* Whether a call instruction ends at `address`, and of which kind. */
enum arrival machine_code_call_before(const struct image *image, uint64_t address);

/* Recognises the trampolines whose address is put on a stack with no call: the return from a
 * signal handler, and the bottom of a makecontext() stack. */
bool machine_code_trampoline_at(const struct image *image, uint64_t address, bool is_return,
				struct unwind_rule *rule);

/* For code without tables: whether `address` lies in an instruction with which a process or a
 * thread begins. */
bool machine_code_is_root(const struct image *image, uint64_t address);

/* Derives a rule by following the instructions of a function in `callees->image`. Changes nothing
 * if it cannot. */
void machine_code_infer_rule(struct callees *callees, uint64_t address, bool is_return,
			     struct unwind_rule *rule);

/* Adds what no table says: `keeps_frame_pointer` and `start`. It may also correct a table that is
 * not exact at every instruction. `entry` is NULL unless the rule came from it. */
void machine_code_complete_rule(const struct image *image, const struct frame_entry *entry,
				uint64_t address, bool is_return, struct unwind_rule *rule);

/* Like machine_code_infer_rule(), for code that is in no file, at a run-time address. */
void machine_code_trace_live(const struct memory *code, uint64_t address, bool is_return,
			     struct live_rule *found);

/* Where a signal frame, from its stack pointer on, has the address of the latest page fault. */
int32_t machine_code_fault_address_offset(void);
