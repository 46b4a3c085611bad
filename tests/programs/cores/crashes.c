/* Dies in the way that its argument names, while another thread is blocked in read(). */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define BAD_ADDRESS 0x1230
#define SEGMENTS 70000

static int *volatile bad = (int *)BAD_ADDRESS;
static volatile int sink;
static volatile pid_t reader;

KEPT static void store(void)
{
	*bad = 1;
}

KEPT static void fault(void)
{
	store();
	sink++;
}

KEPT static void descend(int depth) // NOLINT(misc-no-recursion)
{
	volatile char room[1024];

	room[0] = (char)depth;
	if (depth >= 0)
		descend(depth + 1);
	sink += room[0];
}

KEPT static void handle(int number)
{
	sink = number;
	abort();
}

KEPT static void fault_into_handler(void)
{
	const stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	const struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };

	sigaltstack(&stack, NULL);
	sigaction(SIGSEGV, &action, NULL);
	fault();
	sink++;
}

KEPT static void lose_stack(void)
{
#ifdef __x86_64__
	__asm__ volatile("mov $16, %rsp; push %rax");
#else
	__asm__ volatile("mov x0, 16; mov sp, x0; str x0, [sp]");
#endif
}

/* Neighbours with different rights stay apart. */
static void map_many(void)
{
	size_t page = (size_t)getpagesize();
	char *start = mmap(NULL, SEGMENTS * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < SEGMENTS; i += 2) {
		if (mprotect(start + i * page, page, PROT_READ) != 0)
			exit(1);
	}
}

KEPT static void *die(void *how)
{
	if (strcmp(how, "overflow") == 0)
		descend(0);
	else if (strcmp(how, "handler") == 0)
		fault_into_handler();
	else if (strcmp(how, "vdso") == 0)
		clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)bad);
	else if (strcmp(how, "lost") == 0)
		lose_stack();
	else if (strcmp(how, "segments") == 0)
		map_many();
	else if (strcmp(how, "deleted") == 0)
		unlink(program_invocation_name);
	fault();
	return NULL;
}

KEPT static void *wait_in_read(void *unused)
{
	int ends[2];
	char byte;

	reader = gettid();
	sink = pipe(ends) || read(ends[0], &byte, 1);
	return unused;
}

static int is_reading(void)
{
	char text[64] = "";

	snprintf(text, sizeof(text), "/proc/self/task/%d/syscall", reader);

	int fd = open(text, O_RDONLY);
	int is_read = read(fd, text, sizeof(text) - 1) > 0;
	char *end;

	close(fd);
	return is_read && strtol(text, &end, 10) == SYS_read && end != text;
}

/* A second argument has it die in a thread of its own. */
int main(int count, char **words)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_create(&thread, &small, wait_in_read, NULL);
	while (!is_reading())
		usleep(1000);
	if (count > 2 && pthread_create(&thread, &small, die, words[1]) == 0)
		pthread_join(thread, NULL);
	die(words[1]);
	return 1;
}
