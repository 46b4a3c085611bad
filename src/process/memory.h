#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A target's memory. Tests and caches put their own function in front of the real thing. */
struct memory {
	/* Copies all of the bytes, or gives false. */
	bool (*read)(const struct memory *memory, uint64_t address, void *buffer, size_t size);
	pid_t tid;
	void *context;
};

/* `tid` is any live thread of the process. A read never holds the target up, but it can block the
 * caller: do it in a worker. */
struct memory memory_of(pid_t tid);

static inline bool memory_read(const struct memory *memory, uint64_t address, void *buffer,
			       size_t size)
{
	return memory->read(memory, address, buffer, size);
}

/* 0 if it cannot be read. */
static inline uint64_t memory_word(const struct memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}
