/* Spins for a part of its time, given in percent, below a function that has no unwind table and
 * whose code does not show the way out. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define TOTAL_US 300000

static clock_t end;

static void spin_until(clock_t time)
{
	while (clock() < time) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
}

void finish(void)
{
	spin_until(end);
	_exit(0);
}

void opaque(long bytes);
__asm__(".text\n"
	".type opaque, @function\n"
	"opaque: sub %rdi, %rsp\n"
	"1:	call finish\n"
	"	jmp 1b\n"
	".size opaque, . - opaque\n");

int main(int count, char **arguments)
{
	end = clock() + TOTAL_US;
	spin_until(end - TOTAL_US / 100 * atoi(arguments[count - 1]));
	opaque(40);
}
