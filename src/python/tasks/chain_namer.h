#pragma once

/* Turning the links of a chain into frames. A namer remembers code by its address, so like a reader
 * it is for one job. Even within one, code can be freed and other code take its place. */

#include "python/frames/line_table.h"
#include "python/tasks/await_chain.h"
#include "python/tasks/tasks.h"

#define MAX_COPIED_BYTES (64 << 20)

struct known_code {
	struct frame frame;   /* all but its place */
	uint64_t stamp;       /* of the addresses that the code object holds */
	uint64_t doubt_count; /* the namer's, when it was read */
	int64_t bytecode_size;
	struct python_line_table lines;
	uint8_t line_bytes[];
};

/* With the first two members filled in, a zeroed one is ready. Clear `codes` afterwards. */
struct chain_namer {
	struct object_reader *reader;
	struct pool *strings;
	struct table codes; /* of struct known_code, by address */
	size_t copied_bytes;
	uint64_t doubt_count;
};

/* Has all code read again at its next use. Otherwise only its stamp is, which misses other code
 * whose names have taken the old ones' places too. */
static inline void chain_namer_doubt(struct chain_namer *namer)
{
	namer->doubt_count++;
}

/* Moves `text`, which is from malloc() or is NULL, among the strings. NULL if there is no room. */
const char *chain_namer_keep(struct chain_namer *namer, char *text);

/* Replaces a task's frames with those of the chain. False if any cannot be read. */
bool chain_namer_describe(struct chain_namer *namer, const struct await_chain *chain,
			  struct python_task *task);
