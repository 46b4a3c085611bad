#pragma once

/* What differs between the architectures in a core file. */

#include "process/core/core_file.h"
#include "process/memory.h"

/* The ELF machine of the cores that this build reads. */
extern const uint16_t core_machine;

/* Sets the registers and the thread pointer of a record. Gives the system call that the thread was
 * waiting in when the core was made, or -1. One that had done its work does not count. */
int64_t core_machine_read_thread(const struct core_thread *thread, const struct memory *memory,
				 struct sample_record *record);

/* Gives the registers with which a thread made a futex call, from the frame of the signal that
 * interrupted it. False if that was no such call, or may have been another. */
bool core_machine_read_interrupted_futex(const struct memory *memory, uint64_t signal_frame,
					 __u64 registers[REGISTER_COUNT]);
