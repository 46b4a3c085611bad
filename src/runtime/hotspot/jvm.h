#pragma once

/* HotSpot's state for one process, from the moment that its libjvm is mapped. */

#include "runtime/hotspot/copies.h"

/* What the frame before was, which limits what can have called it. */
enum callee {
	CALLEE_OTHER,
	CALLEE_JAVA,
	CALLEE_WITHOUT_SP, /* it has lost its caller's stack pointer */
};

struct jvm {
	struct vm vm;
	uint64_t library; /* an address in its code */
	uint64_t tried_at;
	uint64_t aged_at;
	struct jvm_copies copies;
	struct table stub_names; /* of code ids */
	enum callee callee;
};

/* NULL if the process has none. */
static inline struct jvm *jvm_of(const struct process *process)
{
	return process_state(process) ? process_state(process)->of_runtime[RUNTIME_HOTSPOT] : NULL;
}

/* Tries to read a JVM that is starting, through the first thread or else `tid`. */
void jvm_look(struct runtime_host *host, struct process *process, pid_t tid);

/* These are members of struct runtime. */
void jvm_on_started(struct runtime_host *host, struct process *process,
		    const struct process *parent);
void jvm_on_mapped(struct runtime_host *host, struct process *process,
		   const struct mapping *mapping);
void jvm_on_removing(struct runtime_host *host, struct process *process);
void jvm_age_code(struct runtime_host *host, struct process *process);
bool jvm_examine(struct runtime_host *host, struct process *process,
		 struct runtime_finding *finding);
