#pragma once

/* The remains of a process are what its core file tells in place of /proc. The ids in a core may
 * be another machine's, or have new owners, so they must never be looked up. */

#include "base/vector.h"
#include "bpf/records.h"
#include "process/identity.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

typedef VECTOR(struct address_range) address_ranges;

/* Words that each end in a NUL. */
typedef VECTOR(char) word_block;

struct process_remains {
	pid_t pid;
	pid_t parent;
	uint64_t written_at;  /* when the core was, since the Unix epoch */
	struct identity user; /* whose rights apply to the paths that the process names */
	word_block arguments;
	word_block environment;
	address_ranges heap; /* writable memory of no file, as far as the core has it */

	pid_t signalled_tid; /* 0 if no signal led to the core */
	struct signal_facts signal;
};
