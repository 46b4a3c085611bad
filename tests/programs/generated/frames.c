/* Prints "ready", then is busy below main > enter > generated code, whose frames leave dead slots
 * full of the return addresses of calls that have ended.
 *
 * usage: frames FUNCTION... [then FUNCTION...]
 *
 * Each FUNCTION calls the next, and is a letter and the size of its frame:
 *   p  keeps a frame pointer
 *   n  keeps none, and leaves the register alone
 *   s  keeps none, and saves the register, as HotSpot does
 *   x  keeps none, and has no way out that can be followed
 * A last one of "leaf" is native. The functions after "then" replace the others, at the same
 * address, on SIGUSR1.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")
#define FUNCTION_BYTES 128

typedef void function(void);

static uint8_t *end;
static volatile sig_atomic_t is_to_replace;
volatile unsigned long sink;

FRAME void leaf(void)
{
	for (int i = 0; i < 300000; i++)
		sink += i;
}

/* Each level leaves a return address after an indirect call, which a table can unwind from. */
FRAME void litter(int depth)
{
	static void (*volatile again)(int) = litter;

	if (depth)
		again(depth - 1);
	NO_TAIL_CALL();
}

static void append(const void *bytes, size_t size)
{
	end = (uint8_t *)memcpy(end, bytes, size) + size;
}

#define EMIT(bytes) append(bytes, sizeof(bytes) - 1)
#define EMIT_WITH(bytes, value) (EMIT(bytes), append(&(value), sizeof(value)))

static void generate_function(char kind, int32_t size, void *callee)
{
	int32_t rounds = 1000000;

	if (kind == 'p' || kind == 's')
		EMIT("\x55"); /* push %rbp */
	if (kind == 'p')
		EMIT("\x48\x89\xe5");    /* mov %rsp, %rbp */
	EMIT_WITH("\x48\x81\xec", size); /* sub $size, %rsp */
	if (callee) {
		EMIT_WITH("\x48\xb8", callee); /* mov $callee, %rax */
		EMIT("\xff\xd0");              /* call *%rax */
	} else {
		EMIT_WITH("\xb9", rounds); /* mov $rounds, %ecx */
		EMIT("\xff\xc9\x75\xfc");  /* 1: dec %ecx; jnz 1b */
	}
	if (kind == 'x')
		EMIT("\x48\x8d\x05\x02\x00\x00\x00\xff\xe0"); /* lea 1f(%rip), %rax; jmp *%rax; 1:
							       */
	if (kind == 'p')
		EMIT("\xc9"); /* leave */
	else
		EMIT_WITH("\x48\x81\xc4", size); /* add $size, %rsp */
	if (kind == 's')
		EMIT("\x5d"); /* pop %rbp */
	EMIT("\xc3");         /* ret */
}

static int is(const char *word, const char *expected)
{
	return word && strcmp(word, expected) == 0;
}

/* Gives the words of the replacement, or NULL. */
static char **generate(uint8_t *code, char **words)
{
	for (; *words && !is(*words, "then"); words++, code += FUNCTION_BYTES) {
		void *callee = !words[1] || is(words[1], "then") ? NULL : code + FUNCTION_BYTES;

		end = code;
		if (!is(*words, "leaf"))
			generate_function(**words, atoi(*words + 1),
					  is(words[1], "leaf") ? (void *)leaf : callee);
	}
	return *words ? words + 1 : NULL;
}

FRAME void enter(function *generated)
{
	litter(64);
	generated();
	NO_TAIL_CALL();
}

static void ask_to_replace(int number)
{
	is_to_replace = number;
}

int main(int argc, char **argv)
{
	uint8_t *code =
		mmap(NULL, (size_t)argc * FUNCTION_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char **replacement = generate(code, argv + 1);

	signal(SIGUSR1, ask_to_replace);
	puts("ready");
	fflush(stdout);
	while (clock() < 600 * CLOCKS_PER_SEC) {
		if (is_to_replace && replacement)
			replacement = generate(code, replacement);
		enter((function *)code);
	}
	return 0;
}
