#pragma once

/* Writing numbers as Python's repr() writes them. */

#include "base/util.h"

#define FLOAT_REPR_BYTES 48
void float_repr(double value, char text[FLOAT_REPR_BYTES]);

/* An int's magnitude, from its 30-bit digits, lowest first. It uses them up. */
#define INT_REPR_MAX_DIGITS 28
#define INT_REPR_BYTES (INT_REPR_MAX_DIGITS * 10)
void int_repr(uint32_t *digits, size_t count, char text[INT_REPR_BYTES]);
