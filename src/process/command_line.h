#pragma once

/* A process's command line, with spaces between its words. The kernel takes it from the process's
 * memory, so a target can block the read, which therefore belongs in a worker. */

#include <sys/types.h>

/* The caller frees the line. NULL if it is empty, as for a kernel thread, or cannot be read. */
char *command_line_read(pid_t tid);

/* The same without spaces at its end, with which some programs pad the titles that they set. */
char *command_line_read_trimmed(pid_t tid);
