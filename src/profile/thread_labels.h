#pragma once

#include "process/workload.h"
#include "profile/profile.h"

/* The labels that say whose a sample is, the same in every kind of profile. */

#define MAX_THREAD_LABELS 7

struct thread_identity {
	pid_t pid;
	pid_t tid;
	const char *process;
	const char *thread;
	const struct workload *workload; /* may be NULL */
};

/* Gives their number. They borrow their texts. */
size_t thread_labels(const struct thread_identity *identity,
		     struct label labels[MAX_THREAD_LABELS]);
