#pragma once

/* A destination is the place where an output file will go, found so that no other user can redirect
 * the write. */

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

/* Where a path leads once its symbolic links are followed. Holding the directory open means that
 * nobody can redirect the write later. */
struct destination {
	int directory; /* an O_PATH descriptor, which the caller closes */
	struct stat directory_status;
	char name[NAME_MAX + 1];
	bool exists;
	struct stat status; /* a link only in /proc, where it stands for an open file */
};

/* Refuses links and pipes that another user may have planted, whatever the fs.protected_* settings
 * are. The error does not name `path`. */
MUST_USE struct error *destination_find(const char *path, struct destination *destination);

/* Whether a stranger made this entry of the destination's directory, which others can write to. */
bool destination_is_planted(const struct destination *destination, const struct stat *entry);

/* The failure to write somewhere, with the cure that fits `code`. */
MUST_USE __attribute__((returns_nonnull)) struct error *destination_error(int code);
