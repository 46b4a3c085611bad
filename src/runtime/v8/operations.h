#pragma once

/* Tells V8's operators from the built-in functions that a program calls by name. */

#include <stdbool.h>

/* Whether a function of V8 loads a property, allocates, compiles or the like. */
bool v8_is_operation(const char *function);
