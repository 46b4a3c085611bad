#pragma once

/* Asks a Jupyter kernel for the number of a cell, when code of that is first seen. */

#include "runtime/host.h"

/* 0 if `file` is no cell of a kernel, or the process does not tell. */
uint32_t cell_numbers_ask(struct runtime_host *host, struct process *process, const char *file);
