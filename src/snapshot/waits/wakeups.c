#include "snapshot/waits/wakeups.h"

#include <signal.h>

#include "process/open_files.h"
#include "process/procfs.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/* Faults, and the two that the C library keeps for its threads. */
#define NO_WAKEUPS                                                                            \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | \
	 SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(32) | SIGNAL_BIT(33))

static bool has_child_beside_peers(struct children *all, pid_t pid, const struct thread_wait *wait)
{
	pid_list children = { 0 };
	bool has_one = !children_find(all, pid, 0, &children);

	vector_for_each(child, &children)
		has_one |= !thread_wait_find_peer(wait, *child);
	vector_free(&children);
	return has_one;
}

bool signal_may_end_wait(struct children *all, pid_t pid, bool is_python,
			 const struct system_call *call, const struct thread_wait *wait)
{
	const struct wait_peer *itself = thread_wait_find_peer(wait, pid);
	struct process_status status;

	if (!procfs_status(pid, &status))
		return true;

	/* An alarm is the timeout of calls that have none. */
	uint64_t caught = status.caught_signals & ~NO_WAKEUPS;
	if (caught & SIGNAL_BIT(SIGALRM) ||
	    (caught & SIGNAL_BIT(SIGCHLD) && has_child_beside_peers(all, pid, wait)))
		return true;
	if (wait->kind != WAIT_PIPE)
		return false;

	/* A loop polls for signals too, or has its handlers write to a pipe of its own. Every
	 * Python catches SIGINT, but writes to no pipe that could block. */
	if (is_python && !(itself && descriptor_is_nonblocking(pid, itself->fd)))
		caught &= ~SIGNAL_BIT(SIGINT);
	return caught && (itself || strstr(call->name, "poll") || strstr(call->name, "select"));
}
