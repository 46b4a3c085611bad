#pragma once

/* Plumbing is the interpreter's own native functions that say nothing about the program, and that
 * mixed stacks hide. */

#include "base/util.h"

/* Whether the interpreter's function of this name only starts it up, or passes a call along. */
bool python_is_plumbing(const char *name);

/* Whether it carries out an operator or manages objects, so that no program calls it by name. */
bool python_is_operation(const char *name);
