#pragma once

/* A runtime is an interpreter as one process has it loaded: a build's layout, with that process's
 * addresses. */

#include "bpf/python/types.h"
#include "process/memory.h"
#include "python/interpreter/build.h"

/* A runtime holds no pointers, so a copy can go to a worker. */
struct python_runtime {
	struct python_version version;
	struct py_interpreter interpreter;
	struct python_debug_offsets debug;
	/* In 2.7 the pointer to the GIL. In 3.6 all zeroed variables, with no other lock among
	 * them. */
	struct image_symbol gil_variables;
	uint32_t mutex_bytes;
	bool has_gil_head; /* its GIL is laid out as bpf/python/gil_head.h says */
};

/* A file in a process. Adding `bias` to one of the file's addresses gives the process's. */
struct loaded_image {
	const struct image *image;
	uint64_t bias;
};

/* Needs none of the process's memory, so it can be done before the interpreter has started.
 * `executable` is the main program, which may hold copies of a library's variables; its image is
 * NULL if unknown. False if the build has an obstacle. */
bool python_runtime_locate(const struct python_build *build, uint64_t bias,
			   const struct loaded_image *executable, struct python_runtime *runtime);

/* Whether the interpreter has been initialised, and not yet finalised. */
bool python_runtime_is_live(const struct python_runtime *runtime, const struct memory *memory);
