#pragma once

/* The state that a command inherits: what stacktap changes about its own process, and puts back for
 * a command that it runs. */

#include <sys/types.h>

#include "base/error.h"

/* Call it first of all. Signals for failed writes are blocked, so that those give errors. */
void inheritance_take_over(void);

/* In a child, before its exec. */
void inheritance_restore(void);

/* Who ran sudo. False if stacktap is not root through sudo. */
bool invoking_user(uid_t *user, gid_t *group);

/* Opens /dev/null for reading, or in a root without it an ended pipe. -1 on failure. */
int open_empty_input(void);
