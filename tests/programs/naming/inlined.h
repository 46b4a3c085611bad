#pragma once

/* It has a loop of its own, since an interrupt may never land on a given instruction. */
static inline __attribute__((always_inline)) void innermost(volatile unsigned long *counter)
{
	while (++*counter % 1024) /* line: innermost */
		;
}
