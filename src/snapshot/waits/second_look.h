#pragma once

/* The threads of a snapshot are not of one moment, so a cycle in it may never have existed. It did
 * if none of its threads has run from before their waits were read until afterwards. */

#include "profile/snapshot.h"

/* Drops each of `first`'s deadlocks that `later` does not bear out. */
void second_look_compare(struct snapshot *first, const struct snapshot *later);
