#pragma once

/* The files that a core's process had mapped. A core leaves out what they hold, but keeps the first
 * page of each program and library, which tells whether a file on disk is the same build. */

#include "base/table.h"
#include "process/core/core_file.h"
#include "process/memory.h"

struct core_mapped_file {
	const char *path;
	uint64_t number;                 /* from 1 */
	const struct core_mapping *head; /* the first mapping of its start; may be NULL */
	bool has_code;
	int error; /* why it is not used; 0 if it is */
	bool is_unchecked;
	int fd; /* -1 until memory is read from it */
};

struct core_code {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	struct core_mapped_file *file; /* NULL for the vDSO and generated code */
};

struct core_mapped_files {
	const struct core_file *core;
	const struct identity *user;
	int root_fd;
	int folder_fd; /* of the core; may be -1 */

	struct table by_path;
	size_t open_count;
	VECTOR(struct core_code) code;
};

/* Lists the files and the code, once the first four members are set. Files of code that cannot be
 * used get a warning. False without memory. */
bool core_mapped_files_find(struct core_mapped_files *files, const struct logger *logger);

/* Closes the two folders too. */
void core_mapped_files_clear(struct core_mapped_files *files);

/* The file of a mapping. NULL for NULL. */
struct core_mapped_file *core_mapped_files_at(const struct core_mapped_files *files,
					      const struct core_mapping *mapping);

/* A new descriptor, or -1 with errno set. */
int core_mapped_files_open(const struct core_mapped_files *files, struct core_mapped_file *file);

/* The process's memory: from the core, and where that left it out, from the files. */
struct memory core_mapped_files_memory(struct core_mapped_files *files,
				       const struct process_remains *remains);
