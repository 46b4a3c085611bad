#pragma once

/* Finds the threads of a snapshot that wait for one another, so that none can ever go on. */

#include "profile/snapshot.h"

/* Appends each such group, in the order in which its threads wait. Those that only wait for a group
 * are no part of it. False without memory. */
MUST_USE bool cycles_find(const struct snapshot *snapshot, deadlock_list *found);
