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

/* A virtual CPU that its host holds up is charged CPU time without samples, so no turn counts for
 * more than this.
 */
#define LONGEST_TURN (CLOCKS_PER_SEC / 30)

volatile unsigned long sink;
int zeros = -1;
clock_t now;

FRAME void inner(void)
{
	static char buffer[1 << 16];

	if (zeros < 0)
		for (int i = 0; i < 1000000; i++)
			sink += i;
	else
		for (int i = 0; i < 100; i++)
			sink += read(zeros, buffer, sizeof(buffer));
	/* The clock takes up to 1% of the time, so it too is read inside the whole chain. */
	now = clock();
}

FRAME void middle(void)
{
	inner();
	sink++;
}

FRAME void outer(double seconds)
{
	now = clock();
	for (clock_t left = seconds * CLOCKS_PER_SEC; left > 0;) {
		clock_t before = now;

		middle();
		left -= now - before < LONGEST_TURN ? now - before : LONGEST_TURN;
	}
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
