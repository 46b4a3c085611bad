#pragma once

/* Debug files hold what was stripped from an image. This module finds them. */

#include "native/symbols/dwarf_file.h"
#include "native/symbols/symbols.h"

struct debug_file {
	struct image *image; /* NULL if none was found; the caller frees it */
	bool is_on_host;     /* in a folder of this machine's, where the target has no say */
};

/* Finds the debug file of `image`. `root_fd` is the target's root directory, or -1. */
struct debug_file debug_file_find(const struct image *image, int root_fd,
				  const struct debug_search *search);

/* Finds the supplement that `link`, from the file at `referrer`, names. */
struct debug_file debug_file_find_supplement(const struct supplement_link *link,
					     const char *referrer, bool referrer_is_on_host,
					     int root_fd, const struct debug_search *search);
