/* Preloaded, this puts a tag into the top byte of every pointer from malloc(). */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>

void *own_malloc(size_t size) __asm__("__libc_malloc");
void *own_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *own_realloc(void *block, size_t size) __asm__("__libc_realloc");
void own_free(void *block) __asm__("__libc_free");

static uintptr_t tag;

__attribute__((constructor)) static void begin(void)
{
	if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0))
		abort();
	tag = 0xb4UL << 56;
}

static void *tagged(void *block)
{
	return block ? (void *)((uintptr_t)block | tag) : NULL;
}

static void *plain(void *block)
{
	return (void *)((uintptr_t)block & ~tag);
}

void *malloc(size_t size)
{
	return tagged(own_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return tagged(own_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
	return tagged(own_realloc(plain(block), size));
}

void free(void *block)
{
	own_free(plain(block));
}
