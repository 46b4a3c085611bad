#pragma once

/* A process's command line, with spaces between its words. The kernel takes it from the process's
 * memory, so a target can block the read, which therefore belongs in a worker. */

#include "process/memory.h"

/* The arguments or the environment, as words that each end in a NUL. The caller frees them. NULL if
 * they cannot be read. */
char *process_read_arguments(const struct memory *memory, size_t *size);
char *process_read_environment(const struct memory *memory, size_t *size);

/* The caller frees the line. NULL if it is empty, as for a kernel thread, or cannot be read. */
char *command_line_read(pid_t tid);

/* The same without spaces at its end, with which some programs pad the titles that they set. */
char *command_line_read_trimmed(const struct memory *memory);
