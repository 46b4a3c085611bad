#pragma once

/* A layout says where one version of CPython keeps the members that the frame walker follows. */

#include "bpf/python/types.h"
#include "python/interpreter/debug_offsets.h"

#define PYTHON_NEWEST_MINOR 15

/* Offsets into `_PyRuntime`; 0 where a version has no such member, or its place is not certain. */
struct python_runtime_layout {
	uint32_t interpreters;
	uint32_t gil_holder;
	uint32_t thread_key;
	uint32_t collecting;
};

struct python_layout {
	struct py_layout walker;
	struct python_runtime_layout runtime;
};

/* `version` is 2.7, or from 3.6 to the newest. `runtime_size` is that of `_PyRuntime`, and
 * `mutex_bytes` that of a pthread_mutex_t. False if `debug` describes structures that the walker
 * cannot follow. */
bool python_layout_of(const struct python_version *version, uint64_t runtime_size,
		      uint32_t mutex_bytes, const struct python_debug_offsets *debug,
		      struct python_layout *layout);
