/* Spends its time in two levels of inlined calls, inside a function that is not exported. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "inlined.h"

static inline __attribute__((always_inline)) void middle(long rounds)
{
	volatile unsigned long counter = 0;

	for (long i = 0; i < rounds; i++)
		innermost(&counter); /* line: middle */
}

static __attribute__((noinline)) void physical(long rounds)
{
	middle(rounds); /* line: physical */
}

int main(int argc, char **argv)
{
	puts("ready");
	fflush(stdout);
	physical(argc > 1 ? atol(argv[1]) : LONG_MAX); /* line: main */
	__asm__ volatile("");                          /* keeps the call from becoming a jump */
	return 0;
}
