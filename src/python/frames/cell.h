#pragma once

/* The file names that IPython gives to the code of a cell. None of them leads to a file. */

#include <stdio.h>

#include "base/util.h"

/* Whether it is a Jupyter kernel's, such as /tmp/ipykernel_12/345.py. That tells no number. */
static inline bool cell_is_of_kernel(const char *file)
{
	const char *folder = strstr(file, "/ipykernel_");
	int end = 0;

	if (folder)
		(void)!sscanf(folder, "/ipykernel_%*[0-9]/%*[0-9].py%n", &end);
	return end && !folder[end];
}

/* The number in a name such as <ipython-input-3-0a1b2c>, or 0. */
static inline uint32_t cell_number_in(const char *file)
{
	static const char prefix[] = "<ipython-input-";

	return starts_with(file, prefix) ? (uint32_t)strtoul(file + strlen(prefix), NULL, 10) : 0;
}
