#pragma once

/* Loads the symbols of several modules at once. Nearly all the time of naming native sites goes
 * into unpacking and indexing each module's debug information. */

#include "stack/sites.h"

/* The logger may be called from other threads meanwhile. */
void sites_prefetch_symbols(struct sites *sites);
