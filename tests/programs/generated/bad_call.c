/* Dies below main > dispatch, at an address where there is no code.
 *
 * usage: bad_call null|unmapped|data|protected call|tail|return [handled]
 */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

void (*volatile callback)(void);
char data[64];

FRAME void pass_on(void)
{
	callback();
}

FRAME void smash(void)
{
	((void (*volatile *)(void))__builtin_frame_address(0))[1] = callback;
}

FRAME void dispatch(const char *way)
{
	if (strcmp(way, "call") == 0)
		callback();
	else if (strcmp(way, "tail") == 0)
		pass_on();
	else
		smash();
	NO_TAIL_CALL();
}

/* Was code once. If it were taken for code still, it would undo a frame of three words. */
static void *protected_page(void)
{
	void *page = mmap(NULL, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	strcpy(page, "\x48\x83\xc4\x10\xc3");
	mprotect(page, 1, PROT_READ);
	return page;
}

static void give_up(int number)
{
	(void)number;
	abort();
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "unmapped") == 0)
		callback = (void (*)(void))(uintptr_t)0x12345678000;
	else if (strcmp(argv[1], "data") == 0)
		callback = (void (*)(void))data;
	else if (strcmp(argv[1], "protected") == 0)
		callback = (void (*)(void))protected_page();
	if (argc > 3)
		signal(SIGSEGV, give_up);
	dispatch(argv[2]);
	return 0;
}
