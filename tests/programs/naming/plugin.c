/* A library whose one export spins, in a function that -DNAME= names, until told to stop. */

static __attribute__((noinline)) void NAME(const volatile int *stop)
{
	while (!*stop)
		continue;
}

void run(const volatile int *stop);

void run(const volatile int *stop)
{
	NAME(stop);
	__asm__ volatile(""); /* keeps the call from becoming a jump */
}
