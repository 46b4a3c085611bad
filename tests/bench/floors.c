/* Runs floors.bpf.c on one process until standard input ends, and prints the number of samples.
 *
 * usage: floors PID RATE READS */

#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "capture/cpu_clock.h"
#include "floors.skel.h"

int main(int count, char **arguments)
{
	struct floors_bpf *skeleton = floors_bpf__open();
	struct cpu_clock clock = { 0 };
	struct stat namespace;

	if (count != 4 || !skeleton || stat("/proc/self/ns/pid", &namespace) != 0)
		return 1;
	skeleton->rodata->namespace_device = namespace.st_dev;
	skeleton->rodata->namespace_inode = namespace.st_ino;
	skeleton->rodata->target_pid = (uint32_t)strtoul(arguments[1], NULL, 10);
	skeleton->rodata->read_count = (uint32_t)strtoul(arguments[3], NULL, 10);
	if (floors_bpf__load(skeleton) != 0)
		return 1;

	struct error *error = cpu_clock_start(
		&clock,
		(struct perf_program){ .fd = bpf_program__fd(skeleton->progs.on_floor_clock) },
		NS_PER_SECOND / strtoul(arguments[2], NULL, 10));
	if (error) {
		fprintf(stderr, "floors: %s\n", error->cause);
		return 1;
	}
	while (getchar() != EOF)
		;
	printf("%llu\n", skeleton->bss->sample_count);
	return 0;
}
