#pragma once

/* The files that processes run code from, and their root directories. Each is opened once, and
 * stays open for a while after its last use. */

#include "base/log.h"
#include "base/table.h"
#include "process/source.h"

/* A root directory that processes have, kept open so that it outlives them. */
struct root {
	int fd;
	uint32_t references;
};

/* A file that processes run code from. All that map the same file share one. */
struct mapped_file {
	uint32_t serial; /* never reused */
	dev_t device;    /* these two as its mappings show them */
	ino_t inode;
	char *path;            /* as the first process to map it knows it */
	int fd;                /* -1 if it could not be opened */
	struct root *root;     /* of that first process; may be NULL */
	struct identity *user; /* of that process too; NULL if `fd` is -1 */
	bool is_executable;    /* the main program of that process */
	void *attachment;      /* for a later stage, as are the next two */
	uint64_t run_count;
	bool needs_runtime;

	uint32_t references;
	uint64_t released_at; /* by the table's count of releases */
};

/* A zeroed table, with these three set, is empty. */
struct file_table {
	/* Called before a file is closed, which happens a while after its last mapping has gone. */
	void (*on_closing)(void *context, struct mapped_file *file);
	void *context;
	const struct logger *logger;

	struct table files;
	struct table roots;
	struct table by_inode; /* of pointers, to the files that can be recalled */
	size_t budget;         /* of descriptors; 0 for none */
	size_t open_count;
	uint64_t release_count;
	uint32_t last_serial;
	size_t unused_count;
	bool has_warned;
};

/* Leaves the rest of the program a share of the limit on open files. */
void file_table_set_budget(struct file_table *table);

/* Whether no more files will be opened until some are closed. */
bool file_table_is_full(const struct file_table *table);

/* The open file that a mapping is certainly of, or NULL. It costs far less than opening, and takes
 * no reference. */
struct mapped_file *file_table_recall(const struct file_table *table,
				      const struct mapping_change *mapping);

/* Brings `*root` up to date for an CHANGE_MAP without a file. False if the target blocked that. */
bool file_table_find_root(struct file_table *table, const struct process_change *change,
			  struct root **root, struct process_source *source);

/* Opens the file behind a mapping, or finds it open. It is always the very file that was mapped,
 * never another at the same path. `*root` is the process's root, which this keeps up to date.
 * `source` is NULL for a process that must not be touched. Gives NULL without memory; sets
 * `*timed_out` if the target blocked the opening. */
struct mapped_file *file_table_acquire(struct file_table *table,
				       const struct process_change *change, struct root **root,
				       struct process_source *source, bool *timed_out);

/* These four accept NULL. */
struct mapped_file *file_table_share(struct file_table *table, struct mapped_file *file);
void file_table_release(struct file_table *table, struct mapped_file *file);
struct root *root_share(struct root *root);
void root_release(struct file_table *table, struct root *root);

/* False once the file has been written to: what it holds now is not what ran. */
bool mapped_file_is_intact(const struct mapped_file *file);

/* Closes unused files, longest unused first, until only `keep` of them are left. */
void file_table_trim(struct file_table *table, size_t keep);
