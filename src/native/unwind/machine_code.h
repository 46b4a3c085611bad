#pragma once

/* An image's machine code tells about its frames where tables do not. Each architecture implements
 * this header in a folder of its own, as x86_64/ does in idioms.c and trace.c. */

#include "native/unwind/callees.h"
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

/* Whether the call that returns to `address` is the C library's call of main() or of a thread's
 * function. */
bool machine_code_starts_thread(const struct image *image, uint64_t address);

/* Whether `address` lies between the C library's clone system call and the place where the new
 * thread, on its empty stack, parts from the old. glibc's tables leave that stretch out. */
bool machine_code_follows_clone(const struct image *image, uint64_t address);

/* Derives a rule by following the instructions of a function in `callees->image`. Changes nothing
 * if it cannot. */
void machine_code_infer_rule(struct callees *callees, uint64_t address, bool is_return,
			     struct unwind_rule *rule);

/* Whether the call before `return_address` is a direct one, to a function that runs straight on to
 * `address` and has no frame there. */
bool machine_code_is_frameless_callee(const struct image *image, uint64_t return_address,
				      uint64_t address);

/* Like machine_code_infer_rule(), for code that is in no file, at a run-time address. */
void machine_code_trace_live(const struct memory *code, uint64_t address, bool is_return,
			     struct live_rule *found);

/* Where a signal frame, from its stack pointer on, has the address of the latest page fault. */
int32_t machine_code_fault_address_offset(void);
