#pragma once

#include "base/util.h"

/* Makes the allocations of stacktap's own code fail. Those inside libraries succeed. */

/* Runs `attempt` with its first allocation failing, then its second, and so on until none is left;
 * and again with every later one failing too. It must check its outcome itself. Gives how many
 * allocations a whole run makes. */
size_t try_every_shortage(void (*attempt)(void *context), void *context);

/* Whether an allocation of this attempt has failed. */
bool is_short_of_memory(void);

/* For what an attempt needs itself. */
void shortage_pause(bool is_paused);
