#pragma once

/* A build is the CPython that an ELF file holds, recognised by its contents and never by its name.
 * Addresses here are the file's own. Not thread-safe. */

#include "base/frame.h"
#include "native/unwind/cfi.h"
#include "python/interpreter/layout.h"
#include "python/interpreter/machine_code.h"

struct python_build;

/* NULL for a file without CPython, which is quick to find out. Both arguments must outlive the
 * result. */
struct python_build *python_build_detect(const struct image *image, struct cfi *cfi);

/* Accepts NULL. */
void python_build_free(struct python_build *build);

const struct python_version *python_build_version(const struct python_build *build);

/* NULL if its frames can be read. Otherwise why not, as words that follow "Python 3.16.0 ". */
const char *python_build_obstacle(const struct python_build *build);

/* What finding the interpreter in a process takes. An address is 0 if the version has none. */
struct python_anatomy {
	const struct image *image;
	struct python_layout layout;
	struct python_debug_offsets debug;
	struct image_symbol runtime;
	uint64_t code_type;
	uint64_t frame_type;
	struct thread_local_place thread_state; /* from 3.15 */
	uint64_t interpreters; /* before 3.7, which gathered these three into the runtime */
	uint64_t gil_holder;
	struct image_symbol gil_variables; /* as in struct python_runtime */
	uint64_t collecting;
	struct counter_place code_counter;
	uint32_t mutex_bytes; /* of a pthread_mutex_t */
	bool uses_glibc;
};

/* Only for a build without an obstacle. */
const struct python_anatomy *python_build_anatomy(const struct python_build *build);

/* The role of the function at an address. Works on stripped files. */
enum code_role python_build_role(struct python_build *build, uint64_t address);
