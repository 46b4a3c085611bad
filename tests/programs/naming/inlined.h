#pragma once

static inline __attribute__((always_inline)) void innermost(volatile unsigned long *counter)
{
	*counter = *counter * 3 + 1; /* line: innermost */
}
