/* Prints "ready", then spins in code without unwind tables, on a stack that has been tampered with.
 *
 * usage: frames cycle | wild_frame | wild_stack | noise */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 8192
#define WILD 0x00dead0000000000

_Noreturn void spin_on(uintptr_t stack, uintptr_t frame);
extern const char after_call[];

__asm__(".text\n"
	".type spin_on, @function\n"
	"spin_on:\n"
	"	mov %rdi, %rsp\n"
	"	mov %rsi, %rbp\n"
	"1:	jmp 1b\n"
	"	call spin_on\n"
	"after_call:\n"
	"	leave\n"
	"	ret\n"
	".size spin_on, . - spin_on\n");

int main(int argc, char **argv)
{
	const char *how = argv[argc - 1];
	volatile uintptr_t words[WORDS];
	uintptr_t start = (uintptr_t)words;

	for (size_t i = 0; i < WORDS; i++) {
		if (strcmp(how, "noise") == 0)
			words[i] = i % 2 ? (uintptr_t)puts + random() % 65536 : start + 8 * (i + 2);
		else
			words[i] = i % 2 ? (uintptr_t)after_call : start;
	}
	puts("ready");
	fflush(stdout);
	spin_on(strcmp(how, "wild_stack") == 0 ? WILD : start,
		strcmp(how, "wild_frame") == 0 ? WILD : start);
}
