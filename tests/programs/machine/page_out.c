/* Sends the writable memory of a process to swap.
 *
 * usage: page_out PID */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	char line[4096];

	if (count != 2)
		errx(2, "name a process");
	snprintf(line, sizeof(line), "/proc/%s/maps", arguments[1]);

	FILE *maps = fopen(line, "r");
	int process = pidfd_open((pid_t)strtol(arguments[1], NULL, 10), 0);
	if (!maps || process < 0)
		err(1, "%s", line);

	/* A line begins "START-END rw". */
	while (fgets(line, sizeof(line), maps)) {
		char *rest;
		unsigned long start = strtoul(line, &rest, 16);
		struct iovec range = { (void *)start, strtoul(rest + 1, &rest, 16) - start };

		if (rest[2] == 'w' &&
		    syscall(SYS_process_madvise, process, &range, 1, MADV_PAGEOUT, 0) < 0)
			err(1, "%s", line);
	}
	return fclose(maps);
}
