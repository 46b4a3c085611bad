/* Prints "ready", then is busy in main > outer > middle > inner: computing, or reading /dev/zero.
 *
 * usage: spin [CPU_SECONDS=600 [syscalls]]
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Every call is real: not inlined, not cloned under another name, and no tail call. */
#define FRAME __attribute__((noinline))

volatile unsigned long sink;
int zeros = -1;

FRAME void inner(void)
{
	static char buffer[1 << 16];

	if (zeros < 0)
		for (int i = 0; i < 1000000; i++)
			sink += i;
	else
		for (int i = 0; i < 1000; i++)
			sink += read(zeros, buffer, sizeof(buffer));
}

FRAME void middle(void)
{
	inner();
	sink++;
}

FRAME void outer(double seconds)
{
	clock_t end = clock() + seconds * CLOCKS_PER_SEC;

	while (clock() < end)
		middle();
}

int main(int argc, char **argv)
{
	if (argc > 2 && (zeros = open("/dev/zero", O_RDONLY)) < 0)
		return 1;
	puts("ready");
	fflush(stdout);
	outer(argc > 1 ? atof(argv[1]) : 600);
	return 0;
}
