#pragma once

/* Printing the text of --help. */

#include <stdio.h>

#include "cli/options/options.h"

void help_print_overview(FILE *stream);
void help_print_command(FILE *stream, const struct command *command);

/* Flushes standard output, and gives the exit status. */
int finish_printing(void);
