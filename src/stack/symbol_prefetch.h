#pragma once

#include "stack/sites.h"

/* Makes it quick to name all native sites. Nearly all of that time goes into unpacking and indexing
 * each module's debug information, which this does for several modules at once. The logger may be
 * called from other threads meanwhile. */
void sites_prefetch_symbols(struct sites *sites);
