#pragma once

/* The job that finds the names of containers and pods, without asking any daemon. */

#include "base/vector.h"
#include "process/worker.h"
#include "process/workload.h"

struct name_question {
	struct container_key about;
	struct workload_names names; /* the answer */
};

typedef VECTOR(struct name_question) name_questions;

struct name_lookup {
	struct job job; /* must run apart */
	uid_t owner;    /* of all the containers. Only that user's files and processes count. */
	name_questions questions;
	uint64_t cpu_ns; /* that it took */
};

/* One without questions. Its job's `discard` frees it. NULL without memory. */
struct name_lookup *name_lookup_new(uid_t owner);
