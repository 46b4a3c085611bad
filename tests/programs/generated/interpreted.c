/* For lli, which compiles it as it starts. */
#include <stdio.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void stir(void)
{
	for (int i = 0; i < 1000000; i++)
		sink = sink * 3 + 1;
}

__attribute__((noinline)) void inner(void)
{
	stir();
}

__attribute__((noinline)) void outer(void)
{
	for (;;)
		inner();
}

int main(void)
{
	puts("ready");
	fflush(NULL);
	outer();
}
