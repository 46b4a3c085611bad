/* A JIT compiler in all but compiling. It runs the code of each object in turn, below turn_0,
 * turn_1 and so on, and registers it through GDB's interface meanwhile. Code, object and entry are
 * always at the same addresses.
 *
 * usage: registering MILLISECONDS TURNS LIST OBJECT...
 *
 * LIST is "sound", or what follows the entry: "looping", "endless" or "wild". An OBJECT that begins
 * with - is not registered. */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FRAME __attribute__((noinline, noclone, no_icf))
#define CODE_BYTES 4096
#define JUNK_ENTRIES 200000

struct entry {
	struct entry *next, *previous;
	const char *object;
	uint64_t size;
};

struct descriptor {
	uint32_t version, action;
	struct entry *relevant, *first;
};

volatile struct descriptor __jit_debug_descriptor = { 1, 0, NULL, NULL };

static char object[1 << 16] __attribute__((aligned(8)));
static struct entry entry, junk[JUNK_ENTRIES];
static char *code;
static double turn_ends_at;

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

FRAME static int work(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
	return cpu_ms() < turn_ends_at;
}

#define TURN(name)                                     \
	FRAME static void name(void)                   \
	{                                              \
		((void (*)(int (*)(void)))code)(work); \
		__asm__ volatile("");                  \
	}
TURN(turn_0)
TURN(turn_1)
TURN(turn_2)

static void load(const char *path)
{
	FILE *file = fopen(path, "r");
	Elf64_Ehdr *header = (Elf64_Ehdr *)object;

	entry.object = object;
	entry.size = fread(object, 1, sizeof(object), file);
	fclose(file);

	Elf64_Shdr *section = (Elf64_Shdr *)(object + header->e_shoff);
	while (!(section->sh_flags & SHF_EXECINSTR))
		section++;
	section->sh_addr = (uintptr_t)code;
	memcpy(code, object + section->sh_offset, section->sh_size);
	__builtin___clear_cache(code, code + CODE_BYTES);
}

static void add_junk(const char *kind)
{
	size_t count = strcmp(kind, "endless") == 0 ? JUNK_ENTRIES : 4;

	entry.next = junk;
	for (size_t i = 0; i < count; i++)
		junk[i] = (struct entry){ &junk[(i + 1) % count], NULL, object + i % 2, -i };
	if (strcmp(kind, "wild") == 0)
		junk[count - 1] = (struct entry){ (struct entry *)8, NULL, (char *)8, 4096 };
}

int main(int count, char **words)
{
	void (*const turns[])(void) = { turn_0, turn_1, turn_2 };

	code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code + CODE_BYTES / 2, "\xff\xe3", 2); /* jmp *%rbx, for payload.c */
	if (strcmp(words[3], "sound") != 0)
		add_junk(words[3]);
	puts("ready");
	fflush(stdout);
	for (int turn = 0; turn < atoi(words[2]); turn++) {
		const char *path = words[4 + turn % (count - 4)];

		load(path + (*path == '-'));
		if (*path != '-')
			__jit_debug_descriptor = (struct descriptor){ 1, 1, &entry, &entry };
		turn_ends_at = cpu_ms() + atof(words[1]);
		turns[turn % (count - 4)]();
		__jit_debug_descriptor = (struct descriptor){ 1, 2, &entry, NULL };
	}
	return 0;
}
