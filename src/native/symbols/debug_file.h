#pragma once

/* Debug files hold what was stripped from an image. This module finds them. */

#include "native/symbols/dwarf_file.h"
#include "native/symbols/symbols.h"

struct debug_file {
	struct image *image; /* NULL if none was found; the caller frees it */
	bool is_on_host;     /* in a folder of this machine's, where the target has no say */
};

/* Finds the debug file of `image`. */
struct debug_file debug_file_find(const struct image *image, const struct file_access *access,
				  const struct debug_search *search);

/* Finds the supplement that `link`, from the file at `referrer`, names. */
struct debug_file debug_file_find_supplement(const struct supplement_link *link,
					     const char *referrer, bool referrer_is_on_host,
					     const struct file_access *access,
					     const struct debug_search *search);
