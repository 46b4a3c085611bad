#pragma once

/* An image's callees are the functions that it calls. This module remembers which of them return,
 * since the code after a call that never does has nothing to do with the caller. */

#include "base/table.h"
#include "native/symbols/plt.h"

enum callee {
	CALLEE_UNJUDGED,
	CALLEE_UNKNOWN,
	CALLEE_NEVER_RETURNS,
	CALLEE_CAN_RETURN, /* but might not from every call, as error() does not */
	CALLEE_IS_LEAF,    /* it returns without calling anything */
};

/* Set `image` only. */
struct callees {
	const struct image *image;
	struct table verdicts;
	struct symbol_table imports;
	struct plt plt;
};

enum callee callees_recall(const struct callees *callees, uint64_t address);

/* Does nothing if memory runs out. */
void callees_remember(struct callees *callees, uint64_t address, enum callee verdict);

/* Whether `address` is the stub of another library's function that by its standard never returns.
 */
bool callees_is_fatal_import(struct callees *callees, uint64_t address);

void callees_clear(struct callees *callees);
