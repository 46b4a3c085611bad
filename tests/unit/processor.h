#pragma once

/* What the tests of the unwinder ask of the processor. Each architecture implements this header. */

#include <ucontext.h>

#include "native/unwind/unwind.h"

enum step_kind {
	STEP_PLAIN,
	STEP_CALL,
	STEP_RETURN,    /* also from a signal's trampoline */
	STEP_LONG_JUMP, /* it may have left any number of frames */
};

struct step {
	enum step_kind kind;
	size_t length;
};

void processor_read_context(const ucontext_t *context, uint64_t registers[REGISTER_COUNT]);

/* The offsets of the move and the system call in a signal's trampoline, and of its end. */
extern const uint64_t processor_signal_return[3];

/* Does what that move does. */
void processor_select_signal_return(uint64_t registers[REGISTER_COUNT]);

/* The rest is for a thread that is traced and stopped. */
void processor_read_registers(pid_t id, uint64_t registers[REGISTER_COUNT]);

/* What the instruction at `place` does, when it is run with these registers. */
struct step processor_step_at(const struct code_place *place,
			      const uint64_t registers[REGISTER_COUNT]);

/* The return address of a function that is at its first instruction. */
uint64_t processor_return_address(pid_t id, const uint64_t registers[REGISTER_COUNT]);

void processor_run_to(pid_t id, uint64_t address);

/* Lets the thread run as little as possible. Its next stop is left for the caller to collect. */
void processor_step(pid_t id, const uint64_t registers[REGISTER_COUNT], long signal);
