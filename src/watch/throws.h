#pragma once

/* Describes the C++ exceptions that `watch --on throw` catches. */

#include "bpf/events/records.h"
#include "native/module.h"
#include "profile/event.h"

/* The type and message of a C++ exception, from what BPF copied and from the process's files, so
 * it may have gone. The caller frees both strings. */
struct event_exception exception_describe(struct modules *modules, const struct process *process,
					  const struct throw_detail *thrown);
