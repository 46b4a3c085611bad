/* Leaves the kernel with an outdated thread pointer, as a program does that has just started. */
#include <sys/syscall.h>
#include <time.h>

void outdate(void)
{
	struct timespec moment = { .tv_nsec = 1000000 };
	register long x0 __asm__("x0") = (long)&moment;
	register long x1 __asm__("x1") = 0;
	register long x8 __asm__("x8") = SYS_nanosleep;

	__asm__ volatile("mrs x9, tpidr_el0; msr tpidr_el0, xzr; svc 0; msr tpidr_el0, x9"
			 : "+r"(x0)
			 : "r"(x1), "r"(x8)
			 : "x9", "memory");
}
