#include "base/apart.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

/* For the caller's own call of clone(). */
#define STACK_GAP_BYTES 8192

#define EARLY_DESCRIPTORS 1024

/* clone() by its other name. ThreadSanitizer takes every call of the usual one for a fork. */
int clone_unobserved(int (*function)(void *), void *stack, int flags, void *argument,
		     ...) __asm__("__clone");

struct call {
	void (*action)(void *argument);
	void *argument;
};

static int run_call(void *argument)
{
	const struct call *call = argument;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	call->action(call->argument);
	return 0;
}

static uint64_t ns_of(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

/* As with vfork(), the child borrows the stack and the thread-local storage of a thread that is
 * suspended, so it may use all of the C library. It sends no SIGCHLD, and wait() passes it over. */
uint64_t apart_call(void (*action)(void *argument), void *argument, pid_t *pid)
{
	struct call call = { action, argument };
	struct rusage usage = { 0 };
	int status = 0;
	pid_t child = clone_unobserved(
		run_call, (char *)__builtin_frame_address(0) - STACK_GAP_BYTES,
		CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_VFORK | CLONE_PARENT_SETTID, &call, pid);

	if (child < 0) {
		action(argument);
		return 0;
	}
	wait4(child, &status, __WCLONE, &usage);
	__atomic_store_n(pid, 0, __ATOMIC_RELAXED);
	/* Its locks are still held, and what it was changing is half done. */
	if (WIFSIGNALED(status))
		abort();
	return ns_of(usage.ru_utime) + ns_of(usage.ru_stime);
}

bool apart_is_waiting(void)
{
	siginfo_t child;

	return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WCLONE) == 0;
}

/* The standard streams and the output, which were opened early, go first and one by one: a reader
 * sees the end of a pipe only once the call that closes it has returned. */
void apart_leave_descriptors(void)
{
	int own = (int)syscall(SYS_pidfd_open, getpid(), 0);

	if (own < 0 || syscall(SYS_clone, CLONE_FILES, NULL, NULL, NULL, NULL) != 0)
		return;
	while (poll(&(struct pollfd){ own, POLLIN, 0 }, 1, -1) < 1)
		;
	for (int fd = 0; fd < EARLY_DESCRIPTORS; fd++)
		close(fd);
	syscall(SYS_exit_group, 0);
}
