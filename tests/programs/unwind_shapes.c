/* Prints "ready", then is busy below main > outer > middle > SHAPE, in a stack that is hard to
 * unwind in the way that SHAPE names.
 *
 * usage: unwind_shapes SHAPE
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* Every call is real: not inlined, and not cloned under another name. */
#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

volatile unsigned long sink;
char spare_stack[1 << 16] __attribute__((aligned(16)));

FRAME void leaf(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

FRAME void plain(void)
{
	leaf();
	NO_TAIL_CALL();
}

FRAME int compare(const void *left, const void *right)
{
	int order = strcmp(left, right);

	NO_TAIL_CALL();
	return order;
}

FRAME void in_libc(void)
{
	static char words[2000][16];

	for (unsigned i = 0; i < 2000; i++)
		snprintf(words[i], sizeof(words[i]), "%u", i * 2654435761U);
	qsort(words, 2000, sizeof(words[0]), compare);
	NO_TAIL_CALL();
}

FRAME void in_vdso(void)
{
	struct timespec now;

	for (int i = 0; i < 100000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Points the slot of a PLT stub at the stub itself, which then spins. Whether a timer ever
 * interrupts a stub that is only passed through depends on the processor. */
FRAME void in_plt(void)
{
#ifdef __aarch64__
	/* The stub's adrp and ldr give the slot. A landing pad may come before them. */
	const int *call, *stub;

	__asm__("adr %0, 1f; b 2f; 1: bl getppid; 2:" : "=r"(call));
	stub = call + (int)((unsigned)*call << 6) / 64;

	const unsigned *page = (const unsigned *)stub + ((unsigned)*stub >> 24 == 0xd5);
	long pages = (int)(*page >> 5 << 13) / 2048 + (*page >> 29 & 3);
	const int *volatile *slots = (void *)(((long)page & -4096L) + pages * 4096);
	slots[page[1] >> 10 & 4095] = stub;
#else
	char *stub;
	int distance;

	__asm__("lea getppid@PLT(%%rip), %0" : "=r"(stub));

	char *jump = memmem(stub, 16, "\xff\x25", 2);
	memcpy(&distance, jump + 2, sizeof(distance));
	*(char *volatile *)(jump + 6 + distance) = stub;
#endif
	alarm(600);
	sink += getppid();
}

FRAME void handler(int number)
{
	leaf();
	sink += number;
}

FRAME void interrupted(int flags)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

FRAME void in_handler(void)
{
	interrupted(0);
	NO_TAIL_CALL();
}

FRAME void on_signal_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) }, NULL);
	interrupted(SA_ONSTACK);
	NO_TAIL_CALL();
}

FRAME __attribute__((noreturn)) void forever(void)
{
	for (;;)
		leaf();
}

FRAME void ends_in_call(void)
{
	forever();
}

FRAME void in_vfork(void)
{
	pid_t child = vfork();

	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
	NO_TAIL_CALL();
}

FRAME void *thread_main(void *unused)
{
	(void)unused;
	forever();
}

FRAME void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

static void *do_nothing(void *unused)
{
	return unused;
}

FRAME void in_new_threads(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	NO_TAIL_CALL();
}

FRAME void untouched_buffer(void)
{
	char buffer[40 << 10];

	__asm__ volatile("" : : "r"(buffer));
	leaf();
	NO_TAIL_CALL();
}

/* Reached through a register that holds the old stack pointer, with DWARF expressions. */
FRAME void realigned(void)
{
	char aligned[64] __attribute__((aligned(64)));
	char *variable = __builtin_alloca(sink % 64 + 1);

	__asm__ volatile("" : : "r"(aligned), "r"(variable));
	leaf();
	NO_TAIL_CALL();
}

/* Like a kernel of OpenBLAS: no table, a realigned stack, and a long way to the exit. */
void unrolled(void);
#ifdef __aarch64__
__asm__(".pushsection .text\n"
	".type unrolled, %function\n"
	"unrolled: stp x19, x30, [sp, -16]!; mov x19, sp; and sp, x19, -4096; mov x0, 1 << 20\n"
	"1: subs x0, x0, 1; b.ne 1b; b.eq 2f\n"
	".rept 20000; add x1, x1, 1; .endr\n"
	"2: mov sp, x19; ldp x19, x30, [sp], 16; ret\n"
	".size unrolled, . - unrolled\n"
	".popsection");
#else
__asm__(".pushsection .text\n"
	".type unrolled, @function\n"
	"unrolled: push %rbx; mov %rsp, %rbx; and $-4096, %rsp; mov $1000000, %ecx\n"
	"1: dec %ecx; jnz 1b; jz 2f\n"
	".rept 10000; inc %eax; .endr\n"
	"2: mov %rbx, %rsp; pop %rbx; ret\n"
	".size unrolled, . - unrolled\n"
	".popsection");
#endif

#ifdef __ARM_FEATURE_SVE
/* The size of its frame depends on the length of a vector. */
FRAME void scalable(void)
{
	__SVInt64_t vector;

	__asm__ volatile("" : : "r"(&vector) : "memory");
	leaf();
	NO_TAIL_CALL();
}
#endif

#ifdef __GLIBC__
FRAME void in_context(void)
{
	ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) };
	away.uc_link = &home;
	makecontext(&away, plain, 0);
	swapcontext(&home, &away);
}
#endif

typedef void generated_function(void (*callee)(void));

static generated_function *generate(const char *bytes, size_t size)
{
	static void *page;

	if (!page) {
		page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(page, bytes, size);
		__builtin___clear_cache(page, (char *)page + size);
		mprotect(page, size, PROT_READ | PROT_EXEC);
	}
	return (generated_function *)page;
}

#define GENERATED(name, bytes)                        \
	FRAME void name(void)                         \
	{                                             \
		generate(bytes, sizeof(bytes))(leaf); \
		NO_TAIL_CALL();                       \
	}

#ifdef __aarch64__
/* stp x29, x30, [sp, -32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 32; ret */
GENERATED(generated_with_frame,
	  "\xfd\x7b\xbe\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6")
/* str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret */
GENERATED(generated_stub, "\xfe\x0f\x1f\xf8\x00\x00\x3f\xd6\xfe\x07\x41\xf8\xc0\x03\x5f\xd6")
/* mov x0, 1 << 20; 1: subs x0, x0, 1; b.ne 1b; ret */
GENERATED(generated_leaf, "\x00\x02\xa0\xd2\x00\x04\x00\xf1\xe1\xff\xff\x54\xc0\x03\x5f\xd6")
/* str x30, [sp, -48]!; blr x0; ldr x30, [sp], 48; ret */
GENERATED(generated_opaque, "\xfe\x0f\x1d\xf8\x00\x00\x3f\xd6\xfe\x07\x43\xf8\xc0\x03\x5f\xd6")
#else
/* push %rbp; mov %rsp, %rbp; push $0; push $0; call *%rdi; leave; ret */
GENERATED(generated_with_frame, "\x55\x48\x89\xe5\x6a\x00\x6a\x00\xff\xd7\xc9\xc3")
/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
GENERATED(generated_stub, "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3")
/* mov $1000000, %ecx; 1: dec %ecx; jnz 1b; ret */
GENERATED(generated_leaf, "\xb9\x40\x42\x0f\x00\xff\xc9\x75\xfc\xc3")
/* push $0, three times; call *%rdi; add $24, %rsp; ret */
GENERATED(generated_opaque, "\x6a\x00\x6a\x00\x6a\x00\xff\xd7\x48\x83\xc4\x18\xc3")
#endif

FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf();
	NO_TAIL_CALL();
}

FRAME void deep(void)
{
	recurse(500);
	NO_TAIL_CALL();
}

FRAME void too_deep(void)
{
	recurse(100000);
	NO_TAIL_CALL();
}

/* The return address is garbage for as long as leaf() runs. */
FRAME void smashed(void)
{
	void *volatile *slot = (void **)__builtin_frame_address(0) + 1;
	void *saved = *slot;

	*slot = (char *)plain + 1;
	leaf();
	*slot = saved;
}

#define SHAPE(name) ((struct shape){ #name, name })

struct shape {
	const char *name;
	void (*run)(void);
};

FRAME void middle(const struct shape *shape)
{
	shape->run();
	NO_TAIL_CALL();
}

FRAME void outer(const struct shape *shape)
{
	while (clock() < 600 * CLOCKS_PER_SEC)
		middle(shape);
}

int main(int argc, char **argv)
{
	const struct shape shapes[] = {
#ifdef __GLIBC__
		SHAPE(in_context),
#endif
#ifdef __ARM_FEATURE_SVE
		SHAPE(scalable),
#endif
		SHAPE(plain),
		SHAPE(in_libc),
		SHAPE(in_vdso),
		SHAPE(in_plt),
		SHAPE(in_handler),
		SHAPE(on_signal_stack),
		SHAPE(ends_in_call),
		SHAPE(in_vfork),
		SHAPE(in_thread),
		SHAPE(in_new_threads),
		SHAPE(untouched_buffer),
		SHAPE(realigned),
		SHAPE(generated_with_frame),
		SHAPE(generated_stub),
		SHAPE(generated_leaf),
		SHAPE(generated_opaque),
		SHAPE(deep),
		SHAPE(too_deep),
		SHAPE(smashed),
		SHAPE(unrolled),
	};

	for (size_t i = 0; argc == 2 && i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		if (strcmp(argv[1], shapes[i].name) == 0) {
			puts("ready");
			fflush(stdout);
			outer(&shapes[i]);
			return 0;
		}
	}
	return 2;
}
