#pragma once

/* The code that a process cannot unload: its program, the libraries that the program needs, and the
 * vDSO. Those mappings stay true when reports of new ones are lost. */

#include "native/module.h"

/* Brings `is_permanent` in the process's mappings up to date. */
void permanent_code_mark(struct modules *modules, struct process *process);
