/* An extension that meets breakpoints, sandboxes and limits. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define BREAKPOINT() __asm__ volatile("brk 0")
#else
#define BREAKPOINT() __asm__ volatile("int3")
#endif

static volatile long result;

/* The breakpoint is its last instruction, as in a failed check of Chromium or V8. */
void stop_here(void)
{
	BREAKPOINT(); /* the last */
	__builtin_unreachable();
}

void pass_a_breakpoint(void)
{
	BREAKPOINT(); /* passed */
	result++;
}

void ask_for_session(void)
{
	result = getsid(0);
}

/* In the calling thread, getsid() meets with this action from now on. */
void forbid(unsigned int action)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, action),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		exit(1);
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

void handle_by_raising(int number)
{
	signal(number, raise_again);
}

static void emulate_badly(int number)
{
	*(volatile int *)(result + 8) = number;
}

void handle_by_faulting(int number)
{
	signal(number, emulate_badly);
}
