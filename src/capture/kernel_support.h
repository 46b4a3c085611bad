#pragma once

/* Checks of whether this kernel and this process can run the BPF programs, and explanations for
 * when the kernel refuses. */

#include "base/error.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

/* Checks, before the programs are loaded, what can be known to stand in the way: this process's
 * capabilities and its view of /proc, the kernel's BTF, and its features and faults. Gives the
 * features that need a stand-in. */
MUST_USE struct error *kernel_support_check(bool allow_unsafe_kernel, unsigned int *lacking);

/* Its parts, for `doctor` to report one by one. */
MUST_USE struct error *kernel_fitness_check(bool allow_unsafe_kernel, unsigned int *lacking);
MUST_USE struct error *kernel_capabilities_check(void);
MUST_USE struct error *kernel_btf_check(void);
MUST_USE struct error *kernel_proc_check(void);

/* Fails under the lockdown that forbids the programs. */
MUST_USE struct error *kernel_lockdown_check(void);

/* Whether perf events may take CAP_SYS_ADMIN, by a setting that Debian and Ubuntu have added. */
bool kernel_restricts_perf_events(void);

/* Explains why the kernel refused a step, such as "loading the BPF programs". */
MUST_USE __attribute__((returns_nonnull)) struct error *kernel_refusal(int code, const char *step);

/* The same for a step that maps the buffers of perf events, which count as locked memory. */
MUST_USE __attribute__((returns_nonnull)) struct error *kernel_buffer_refusal(int code,
									      const char *step);
