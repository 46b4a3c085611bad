#pragma once

/* What the BPF programs are told about taking rolls (see bpf/roll_types.h). Each function accepts
 * NULL for the programs of a source that is not live. */

#include "capture/programs.h"

/* It has an effect only on programs that were loaded with `may_take_rolls`. */
void roll_marks_switch(struct programs *programs, bool takes_rolls);

/* A pool's threads are left out of its own rolls, and a thread of no pool causes none. The programs
 * may forget a home. */
void roll_marks_set_home(struct programs *programs, uint64_t space, uint32_t tid, pool_set home);

/* Has a thread answer the next roll, though it has not run. */
void roll_marks_ask_again(struct programs *programs, uint32_t tid);

/* Forgets the homes of all threads, and has them all answer again. */
void roll_marks_clear(struct programs *programs);
