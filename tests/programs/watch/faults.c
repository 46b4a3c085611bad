/* An extension that goes wrong in several ways, with handlers that react in several ways. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

static volatile int depth;
static sigjmp_buf escape;

static inline __attribute__((always_inline)) void store(volatile int *place)
{
	*place = 1;
}

void write_to(long address)
{
	store((int *)address);
	depth++;
}

int divide(int by)
{
	return depth / by;
}

void illegal(void)
{
	__builtin_trap();
}

void jump_askew(void)
{
	void (*volatile target)(void) = (void (*)(void))((char *)illegal + 1);

	target();
	depth++;
}

void give_up(void)
{
	abort();
}

void overflow(void)
{
	volatile char room[48];

	room[0] = 1;
	if (++depth)
		overflow();
	depth += room[0];
}

int plain(int number)
{
	return number + depth;
}

static void on_fault_return(int number)
{
	signal(number, SIG_DFL);
}

static void on_fault_raise(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void on_fault_abort(int number)
{
	(void)number;
	abort();
}

static void on_fault_escape(int number)
{
	siglongjmp(escape, number);
}

/* As a JVM does for its crash report. */
static void on_fault_look_around(int number)
{
	struct sigaction action = { .sa_handler = on_fault_escape, .sa_flags = SA_NODEFER };

	sigaction(number, &action, NULL);
	for (volatile long address = 1; address <= 20; address++) {
		if (!sigsetjmp(escape, 1))
			depth += *(volatile char *)address;
	}
	abort();
}

void handle_by_looking_around(void)
{
	struct sigaction action = { .sa_handler = on_fault_look_around, .sa_flags = SA_NODEFER };

	sigaction(SIGSEGV, &action, NULL);
}

void handle_by_returning(void)
{
	signal(SIGSEGV, on_fault_return);
}

void handle_by_raising(void)
{
	signal(SIGSEGV, on_fault_raise);
}

void handle_by_aborting(void)
{
	signal(SIGSEGV, on_fault_abort);
}

void survive(void)
{
	signal(SIGSEGV, on_fault_escape);
	if (!sigsetjmp(escape, 1))
		write_to(8);
	signal(SIGSEGV, SIG_DFL);
}
