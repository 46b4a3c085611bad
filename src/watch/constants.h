#pragma once

/* Reading a process's constants from its files, so the process may have gone. */

#include "native/module.h"

struct constants {
	struct modules *modules;
	const struct process *process;
};

/* The file that provides an address, which becomes one in that file's terms. NULL if none does. */
const struct module *constants_module_at(const struct constants *constants, uint64_t *address);

/* Fills and gives `text`: a constant string, cut to fit. It is empty if no file has it. */
const char *constants_text(const struct constants *constants, uint64_t address, char *text,
			   size_t size);
