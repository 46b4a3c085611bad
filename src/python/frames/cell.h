#pragma once

/* The file names that IPython gives to the code of a cell. None of them leads to a file, so
 * people are shown the cell's number in their place. */

#include <stdio.h>

#include "base/frame.h"

#define CELL_TITLE_BYTES sizeof("Cell In[4294967295]")

/* Whether it is a Jupyter kernel's, such as /tmp/ipykernel_12/345.py. That tells no number. */
static inline bool cell_is_of_kernel(const char *file)
{
	const char *folder = strstr(file, "/ipykernel_");
	int end = 0;

	if (folder)
		(void)!sscanf(folder, "/ipykernel_%*[0-9]/%*[0-9].py%n", &end);
	return end && !folder[end];
}

/* 0 unless the frame is of a cell. A name such as <ipython-input-3-0a1b2c> tells it too. */
static inline uint32_t cell_number(const struct frame *frame)
{
	static const char prefix[] = "<ipython-input-";

	return frame->cell || !starts_with(frame->file, prefix)
		       ? frame->cell
		       : (uint32_t)strtoul(frame->file + strlen(prefix), NULL, 10);
}

static inline const char *cell_spell(char title[CELL_TITLE_BYTES], uint32_t number)
{
	snprintf(title, CELL_TITLE_BYTES, "Cell In[%u]", number);
	return title;
}

/* What IPython calls a frame's cell, or else `path`. It lasts until the end of the block. */
#define cell_title_or(frame, path)                                                          \
	(cell_number(frame) ? cell_spell((char[CELL_TITLE_BYTES]){ 0 }, cell_number(frame)) \
			    : (path))
