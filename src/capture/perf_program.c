#include "capture/perf_program.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

/* A software event has no use for this member. */
void perf_program_mark_timer(struct perf_program program, struct perf_event_attr *attributes,
			     uint64_t cookie)
{
	if (program.lacks_cookies)
		attributes->config1 = cookie;
}

/* A uprobe uses all of its attributes, but the kernel keeps its path as it was spelt. An address
 * would not do: the file may not be mapped yet, and two rules can name one function. */
void perf_program_probe_path(struct perf_program program, char path[PROBE_PATH_SIZE], int file_fd,
			     uint32_t cookie)
{
	size_t slashes = program.lacks_cookies ? cookie : 0;

	memset(path, '/', slashes);
	snprintf(path + slashes, PROBE_PATH_SIZE - slashes, "/proc/self/fd/%d", file_fd);
}

int perf_program_attach(struct perf_program program, int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	if (!program.lacks_cookies)
		return bpf_link_create(program.fd, event_fd, BPF_PERF_EVENT, &options);
	if (ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program.fd) != 0)
		return -1;
	return fcntl(event_fd, F_DUPFD_CLOEXEC, 0);
}
