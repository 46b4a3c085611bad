/* Runs a library's run() from where no loader would put it.
 *
 * usage: placer inside FILE OFFSET ADDRESS   the image lies at OFFSET in FILE; run() is at ADDRESS
 *        placer copied FILE HOW              once a line comes, moves its code to anonymous memory
 *        placer shared                       spins in code that a memfd holds
 *
 * HOW is "whole", or "other" for code that then differs from the file's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL
#define RUNNABLE (PROT_READ | PROT_EXEC)

typedef void runner(const volatile int *);

static volatile int never;
static char *code;
static size_t code_size;

static int find_code(struct dl_phdr_info *file, size_t size, void *path)
{
	(void)size;
	for (int i = 0; !strcmp(file->dlpi_name, path) && i < file->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &file->dlpi_phdr[i];
		size_t start = file->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
			code = (char *)(start / PAGE * PAGE);
			code_size = (start % PAGE + segment->p_filesz + PAGE - 1) / PAGE * PAGE;
		}
	}
	return 0;
}

static runner *copied(char *path, const char *how)
{
	runner *run = dlsym(dlopen(path, RTLD_NOW), "run");

	dl_iterate_phdr(find_code, path);
	puts("ready");
	getchar();

	char *saved = memcpy(malloc(code_size), code, code_size);
	mmap(code, code_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
	     0);
	memcpy(code, saved, code_size);
	if (!strcmp(how, "other"))
		memcpy(run, "\xeb\xfe", 2); /* a jump to itself */
	mprotect(code, code_size, RUNNABLE);
	return run;
}

static runner *inside(const char *path, long offset, long address)
{
	int fd = open(path, O_RDONLY);

	return (runner *)((char *)mmap(NULL, lseek(fd, 0, SEEK_END) - offset, RUNNABLE, MAP_PRIVATE,
				       fd, offset) +
			  address);
}

static runner *shared(void)
{
	int fd = memfd_create("code", 0);

	if (write(fd, "\x55\x48\x89\xe5\xeb\xfe", 6) != 6) /* makes a frame, and spins */
		abort();
	return mmap(NULL, PAGE, RUNNABLE, MAP_SHARED, fd, 0);
}

int main(int count, char **words)
{
	setlinebuf(stdout);

	runner *run = count == 5   ? inside(words[2], atol(words[3]), atol(words[4]))
		      : count == 4 ? copied(words[2], words[3])
				   : shared();
	puts("ready");
	run(&never);
	return 0;
}
