#include "profile/signal.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "process/system_call.h"

#ifndef SYS_SECCOMP
#define SYS_SECCOMP 1 /* the C library leaves it out */
#endif

#define CODE(signal, code, meaning)          \
	{                                    \
		signal, code, #code, meaning \
	}

static const struct signal_code {
	int signal; /* 0 for any */
	int code;
	const char *name;
	const char *meaning;
} codes[] = {
	CODE(0, SI_USER, "sent by kill"),
	CODE(0, SI_TKILL, "sent to the thread"),
	CODE(0, SI_QUEUE, "sent by sigqueue"),
	CODE(0, SI_TIMER, "a timer expired"),
	CODE(0, SI_KERNEL, "sent by the kernel"),
	CODE(SIGSEGV, SEGV_MAPERR, "address not mapped"),
	CODE(SIGSEGV, SEGV_ACCERR, "access not permitted"),
	CODE(SIGSEGV, SEGV_PKUERR, "access denied by a protection key"),
	CODE(SIGSEGV, SEGV_MTEAERR, "an earlier access had the wrong memory tag"),
	CODE(SIGSEGV, SEGV_MTESERR, "wrong memory tag"),
	CODE(SIGBUS, BUS_ADRALN, "address not aligned"),
	CODE(SIGBUS, BUS_ADRERR, "nothing behind the address"),
	CODE(SIGBUS, BUS_OBJERR, "hardware error"),
	CODE(SIGBUS, BUS_MCEERR_AR, "memory failure"),
	CODE(SIGILL, ILL_ILLOPC, "illegal instruction"),
	CODE(SIGILL, ILL_ILLOPN, "illegal instruction or operand"),
	CODE(SIGFPE, FPE_INTDIV, "integer division by zero"),
	CODE(SIGFPE, FPE_INTOVF, "integer overflow"),
	CODE(SIGFPE, FPE_FLTDIV, "floating-point division by zero"),
	CODE(SIGFPE, FPE_FLTOVF, "floating-point overflow"),
	CODE(SIGFPE, FPE_FLTUND, "floating-point underflow"),
	CODE(SIGFPE, FPE_FLTRES, "inexact floating-point result"),
	CODE(SIGFPE, FPE_FLTINV, "invalid floating-point operation"),
	CODE(SIGTRAP, SI_KERNEL, "breakpoint instruction"),
	CODE(SIGTRAP, TRAP_BRKPT, "breakpoint"),
	CODE(SIGTRAP, TRAP_TRACE, "single step"),
	CODE(SIGTRAP, TRAP_HWBKPT, "hardware breakpoint"),
	CODE(SIGSYS, SYS_SECCOMP, "system call forbidden"),
	CODE(SIGXCPU, SI_KERNEL, "limit on CPU time reached"),
	CODE(SIGCHLD, CLD_EXITED, "a child exited"),
	CODE(SIGCHLD, CLD_KILLED, "a child was killed"),
	CODE(SIGCHLD, CLD_DUMPED, "a child dumped core"),
	CODE(SIGCHLD, CLD_STOPPED, "a child stopped"),
	CODE(SIGCHLD, CLD_CONTINUED, "a child continued"),
};

void signal_name(int number, char text[SIGNAL_NAME_BYTES])
{
	if (sigabbrev_np(number))
		snprintf(text, SIGNAL_NAME_BYTES, "SIG%s", sigabbrev_np(number));
	else if (number == SIGRTMIN)
		snprintf(text, SIGNAL_NAME_BYTES, "SIGRTMIN");
	else
		snprintf(text, SIGNAL_NAME_BYTES, "SIGRTMIN%+d", (int8_t)(number - SIGRTMIN));
}

bool signal_is_fault(const struct signal_facts *facts)
{
	return facts->code > 0 && facts->code < SI_KERNEL &&
	       (facts->number == SIGSEGV || facts->number == SIGBUS || facts->number == SIGILL ||
		facts->number == SIGFPE);
}

static void name_system_call(struct event_signal *signal, int number)
{
	struct system_call call = { 0 };

	system_call_describe(&(struct thread_detail){ .system_call = number }, NULL, NULL, &call);
	snprintf(signal->system_call, sizeof(signal->system_call), "%s", call.name);
}

void signal_find_instruction(const struct signal_facts *facts, __u64 registers[REGISTER_COUNT])
{
	if (facts->number == SIGTRAP && facts->code == SI_KERNEL)
		registers[REGISTER_PC] -= BREAKPOINT_ADVANCE;
}

struct event_signal signal_describe(const struct signal_facts *facts,
				    const __u64 registers[REGISTER_COUNT])
{
	struct event_signal signal = { .number = facts->number,
				       .ends_thread_alone = facts->ends_thread_alone,
				       .has_address = signal_is_fault(facts) &&
						      !(facts->number == SIGSEGV &&
							facts->code == SEGV_MTEAERR),
				       .address = facts->address,
				       .sender = (pid_t)facts->sender };

	signal_name(facts->number, signal.name);
	for (size_t i = 0; facts->has_code && i < ARRAY_SIZE(codes); i++) {
		if (codes[i].code != facts->code ||
		    (codes[i].signal && codes[i].signal != facts->number))
			continue;
		signal.code = codes[i].name;
		signal.meaning = codes[i].meaning;
	}
	if (facts->system_call >= 0)
		name_system_call(&signal, facts->system_call);
	/* The kernel sends this one as if the process had. */
	if (facts->number == SIGXFSZ && signal.code &&
	    (int64_t)registers[REGISTER_RESULT] == -EFBIG) {
		signal.meaning = "limit on file size reached";
		signal.sender = 0;
	}
	return signal;
}
