/* Asks the vDSO for the time, over and over. */
#include <stdio.h>
#include <time.h>

int main(void)
{
	puts("ready");
	fflush(stdout);
	while (time(NULL) > 0)
		continue;
	return 0;
}
