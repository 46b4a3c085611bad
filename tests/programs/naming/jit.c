/* Runs an endless loop in anonymous memory, and prints where that is after "ready". */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(void)
{
	/* push %rbp; mov %rsp, %rbp; jmp . */
	static const unsigned char loop[] = { 0x55, 0x48, 0x89, 0xe5, 0xeb, 0xfe };
	void *code = mmap(NULL, sizeof(loop), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return 1;
	memcpy(code, loop, sizeof(loop));
	printf("ready\n%p\n", code);
	fflush(stdout);
	((void (*)(void))code)();
	return 0;
}
