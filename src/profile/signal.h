#pragma once

/* Names and explains signals. */

#include "bpf/records.h"
#include "profile/event.h"

#define SIGNAL_NAME_BYTES sizeof(((struct event_signal *)0)->name)

/* As in "SIGSEGV" and "SIGRTMIN+1". */
void signal_name(int number, char text[SIGNAL_NAME_BYTES]);

/* Moves the registers back to the instruction that raised a signal. A breakpoint has been passed
 * by then, and may be the last of its line or its function. */
void signal_find_instruction(const struct signal_facts *facts, __u64 registers[REGISTER_COUNT]);

struct event_signal signal_describe(const struct signal_facts *facts,
				    const __u64 registers[REGISTER_COUNT]);

/* Whether an instruction raised it, at an address. */
bool signal_is_fault(const struct signal_facts *facts);
