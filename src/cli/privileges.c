#include "cli/privileges.h"

#include "capture/capabilities.h"
#include "capture/kernel_support.h"
#include "cli/messages.h"
#include "cli/options/options.h"

static const struct {
	enum privilege privilege;
	uint64_t capabilities;
} needs[] = {
	{ PRIVILEGE_FILES, CAPABILITY(DAC_OVERRIDE) | CAPABILITY(DAC_READ_SEARCH) |
				   CAPABILITY(CHOWN) | CAPABILITY(FOWNER) },
	/* Events and their buffers are opened again when a CPU comes online, and the program that
	 * names kernel addresses is loaded on first need. */
	{ PRIVILEGE_OBSERVING, CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(IPC_LOCK) |
				       CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH) |
				       CAPABILITY(CHECKPOINT_RESTORE) | CAPABILITY(SYSLOG) },
	/* Source and debug files are opened as a target's user. */
	{ PRIVILEGE_OBSERVING | PRIVILEGE_SOURCES, CAPABILITY(SETUID) | CAPABILITY(SETGID) },
	{ PRIVILEGE_ROOTS, CAPABILITY(SYS_PTRACE) },
	{ PRIVILEGE_LISTENING, CAPABILITY(NET_BIND_SERVICE) },
	/* The kernel accepts nothing less, and each new child and library gets probes of its own.
	 */
	{ PRIVILEGE_UPROBES, CAPABILITY(SYS_ADMIN) },
	{ PRIVILEGE_SIGNALLING, CAPABILITY(KILL) },
};

static unsigned int planned;

void privileges_plan(unsigned int privileges)
{
	planned = privileges;
	if (!(planned & PRIVILEGE_OBSERVING))
		privileges_reduce();
}

void privileges_add(unsigned int privileges)
{
	planned |= privileges;
}

void privileges_reduce(void)
{
	uint64_t kept = 0;

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		kept |= planned & needs[i].privilege ? needs[i].capabilities : 0;
	if (planned & PRIVILEGE_OBSERVING && kernel_restricts_perf_events())
		kept |= CAPABILITY(SYS_ADMIN);
	if (!capabilities_keep_only(kept)) {
		say_error(error_oom());
		exit(STATUS_FAILED);
	}
}
