#pragma once

/* On some kernels a timer's program that reads a process's memory can deadlock the machine. From
 * Linux 5.19 the check of CONFIG_HARDENED_USERCOPY calls find_vmap_area(), whose lock the
 * interrupted code may hold. Commit d319f344561d, in 6.4, 6.3.10 and 6.1.36, leaves out that call
 * while page faults are disabled. Vendors backport both, so the kernel's code is looked at. */

#include "base/util.h"

enum deadlock_verdict {
	DEADLOCK_UNKNOWN,
	DEADLOCK_POSSIBLE,
	DEADLOCK_HIDDEN,   /* the symbols allow for the call, and the code cannot be read */
	DEADLOCK_NO_CHECK, /* the kernel was built without the check */
	DEADLOCK_NO_LOCK,  /* the check does not make the call */
	DEADLOCK_FIXED,
};

/* Takes the two strings that uname gives. A version that has the fix is believed, which costs
 * nothing. Any other is believed only if the kernel itself tells nothing. */
enum deadlock_verdict deadlock_judge(const char *release, const char *version);

/* Its parts. */
enum deadlock_verdict deadlock_by_number(const char *release, const char *version);

struct kernel_code;

/* Fills in the bytes and the offset, or gives false. */
typedef bool kernel_code_reader(void *context, struct kernel_code *code);

/* `symbols_path` is /proc/kallsyms, or a file like it. */
enum deadlock_verdict deadlock_by_code(const char *symbols_path, kernel_code_reader *read,
				       void *context);

/* The same for the running kernel. */
enum deadlock_verdict deadlock_by_own_code(void);
