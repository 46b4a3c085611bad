#pragma once

/* A core file as the kernel or gdb writes it, plain or compressed: which memory it holds, and what
 * its notes say. Nothing in it is trusted. Only what is asked for is read. Not thread-safe. */

#include <signal.h>
#include <sys/procfs.h>

#include "base/log.h"
#include "process/core/packed_file.h"
#include "process/remains.h"

/* One mapping of the process. gdb leaves out those of which it stores nothing. */
struct core_segment {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t stored_bytes; /* from its start, also those that a cut-off core has lost */
	bool is_writable;
	bool is_executable;
};

struct core_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	const char *path;
};

struct core_thread {
	pid_t tid;
	elf_gregset_t registers;
	uint64_t noted_thread_pointer; /* where that is not among the registers */
};

struct core_file {
	int fd;
	struct stat status;
	struct packed_file *packed; /* NULL if it is plain */
	uint64_t size;              /* of its contents */

	VECTOR(struct core_segment) segments; /* by address */
	VECTOR(struct core_mapping) mappings; /* of files, by address */
	VECTOR(struct core_thread) threads;   /* the one that took the signal is the first */
	VECTOR(uint64_t) auxiliary_vector;
	char *file_note;            /* holds the paths of the mappings */
	VECTOR(char *) found_paths; /* holds them if there is no such note */
	struct elf_prpsinfo process;
	int signal;
	siginfo_t signal_details; /* zeroed if there are none */
};

/* Fills a zeroed core, which must be cleared whatever the result. It takes `fd`. A core that is cut
 * off gets a warning. `name` is for messages. */
MUST_USE struct error *core_file_open(struct core_file *core, int fd, const char *name,
				      const struct logger *logger);

void core_file_clear(struct core_file *core);

/* Whether a file begins as a core does, or as something compressed. */
bool core_file_is_likely(int fd);

/* Both give NULL if there is none at that address. */
const struct core_segment *core_file_segment(const struct core_file *core, uint64_t address);
const struct core_mapping *core_file_mapping(const struct core_file *core, uint64_t address);

/* Copies memory that the core itself holds, in one segment. False unless all of it is there. */
bool core_file_read(const struct core_file *core, uint64_t address, void *buffer, size_t size);

/* The value of an entry in the auxiliary vector, such as AT_PHDR; or 0. */
uint64_t core_file_auxiliary(const struct core_file *core, uint64_t type);
