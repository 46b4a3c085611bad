#pragma once

/* The files that are being opened. A job opens each. One on a local disk is waited for briefly. For
 * any other a stand-in goes into the mappings, and is replaced once the job has finished. */

#include "base/vector.h"
#include "process/files.h"

/* What a mapping is of. */
struct backing {
	struct mapped_file *file; /* a reference; NULL for generated code */
	uint64_t file_offset;
};

/* A zeroed set, with the first three members filled in, is empty. */
struct openings {
	struct file_table *files;
	/* Called for each process that has the stand-in. The reference in `backing` is only lent.
	 * `root` is the process's own, or NULL. */
	void (*on_opened)(void *context, uint64_t process_serial,
			  const struct mapped_file *stand_in, struct backing backing,
			  struct root *root);
	void *context;

	struct table pending;
	struct table devices; /* whether each is remote */
};

/* Opens the file behind a mapping, or begins to. It is always the very file that was mapped, never
 * another at the same path. `*root` is the process's root, which this keeps up to date. */
struct backing openings_start(struct openings *openings, const struct process_change *change,
			      uint64_t process_serial, struct root **root);

/* Has another process told of a stand-in's file too. */
void openings_share(struct openings *openings, const struct mapped_file *stand_in,
		    uint64_t process_serial);

/* Brings `*root` up to date for a process. False if that would have to wait. */
bool openings_find_root(struct openings *openings, pid_t pid, pid_t tid, struct root **root);

void openings_clear(struct openings *openings);
