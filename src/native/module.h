#pragma once

/* A module is where native code comes from: a file, the vDSO, or one process's generated code. It
 * holds what is needed to unwind and to name that code. */

#include "native/symbols/perf_map.h"
#include "native/symbols/symbols.h"
#include "native/unwind/cfi.h"
#include "process/processes.h"

#define GENERATED_PATH "[generated]"

struct module {
	uint32_t serial; /* never reused */
	const char *path;
	struct image *image; /* NULL for generated code, and for a file that cannot be read */
	struct cfi *cfi;     /* NULL if `image` is */
	const struct mapped_file *file; /* NULL unless it is one */
	void *attachment;               /* for a later stage */

	struct debug_search search;
	struct symbols *symbols;
	bool is_damaged;
	struct generated_code *generated; /* NULL unless it is that */
};

/* A zeroed set, with the first four members filled in, is empty. */
struct modules {
	const struct process_source *source;
	const struct debug_search *search;
	/* The last chance to name a module's code. */
	void (*on_closing)(void *context, struct module *module);
	void *context;

	uint32_t damaged_count;
	uint32_t last_serial;
	struct module *vdso;
	struct table generated; /* of pointers, by space */
};

/* The module behind a mapping of `process`, opened on first need. Adding `*bias` to one of its
 * addresses gives the process's. NULL without memory. */
struct module *modules_for_mapping(struct modules *modules, const struct process *process,
				   const struct mapping *mapping, uint64_t *bias);

/* As symbols_lookup(). Different threads may name different modules at once. */
size_t modules_name_address(struct modules *modules, struct module *module, uint64_t address,
			    struct native_name names[MAX_INLINE_DEPTH]);

/* A file's or a process's module must be closed before the file or the process goes. */
void modules_close_file(struct modules *modules, struct mapped_file *file);
void modules_close_process(struct modules *modules, const struct process *process);

/* Frees the set, once all files and processes are closed. */
void modules_clear(struct modules *modules);
