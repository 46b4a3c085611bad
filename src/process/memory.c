#include "process/memory.h"

#include <sys/uio.h>

/* /proc/PID/mem would hold the target's mmap lock through a slow page fault. */
static bool read_process(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size };
	struct iovec remote = { (void *)address, size };

	return process_vm_readv(memory->tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

struct memory memory_of(pid_t tid)
{
	return (struct memory){ .read = read_process, .tid = tid };
}
