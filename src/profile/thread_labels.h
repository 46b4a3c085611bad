#pragma once

/* The labels that say whose a sample is, the same in every kind of profile. */

#include "profile/labels.h"

#define MAX_THREAD_LABELS (5 + WORKLOAD_LABEL_COUNT)

struct thread_identity {
	pid_t pid;
	pid_t tid;
	const char *process;
	const char *thread;
	const struct workload *workload; /* may be NULL */
	const char *executable;          /* empty or NULL if it has none */
};

/* Fills `labels`, which borrow their texts, and gives their number. */
size_t thread_labels(const struct thread_identity *identity,
		     struct label labels[MAX_THREAD_LABELS]);
