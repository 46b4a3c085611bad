/* Starts as many sleeping children as the argument says, named job0, job1 and so on, and prints
 * "ready" once they all have their names. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	char name[16];

	for (int i = 0; count == 2 && i < atoi(arguments[1]); i++) {
		snprintf(name, sizeof(name), "job%d", i);
		prctl(PR_SET_NAME, name);
		if (fork() == 0)
			return pause();
	}
	prctl(PR_SET_NAME, "parent");
	puts("ready");
	fflush(stdout);
	return pause();
}
