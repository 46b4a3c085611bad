#pragma once

/* Files that people give to `convert` and that it does not read, each with the way to one it does.
 */

#include "base/error.h"

/* The refusal of a file of such a kind, or NULL for any other. There is a NUL after `size` bytes.
 */
MUST_USE struct error *unread_refusal(const char *bytes, size_t size);
