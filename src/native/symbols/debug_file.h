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

/* What a skeleton unit says of the file that has the rest of it. */
struct split_link {
	const char *name;
	const char *folder; /* in which it was compiled; may be NULL */
	bool wants_package; /* a .dwp file will do too */
	/* Takes the image. True if it has the unit, which ends the search. */
	bool (*consider)(void *context, struct image *image);
	void *context;
};

/* Searches on behalf of the image at `owner`. False if no file had the unit. */
bool debug_file_find_split(const struct split_link *link, const char *owner,
			   const struct file_access *access, const struct debug_search *search);
