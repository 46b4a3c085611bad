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
