#include "capture/kernel_support.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "capture/capabilities.h"
#include "capture/deadlock.h"
#include "capture/features.h"
#include "capture/libbpf_log.h"

#define HIGHEST_MAINLINE_PARANOIA 2

struct error *kernel_capabilities_check(void)
{
	uint64_t lacking = capabilities_lacking(CAPABILITY(BPF) | CAPABILITY(PERFMON));
	char names[CAPABILITY_NAMES_SIZE];

	if (!lacking)
		return NULL;
	return error_new(EPERM,
			 geteuid() ? "run it with sudo" : "grant that to this container or service",
			 "no permission to load BPF programs: this process lacks %s",
			 capabilities_name(lacking, names));
}

struct error *kernel_btf_check(void)
{
	if (access(KERNEL_BTF_PATH, R_OK) == 0)
		return NULL;
	return error_system(errno, "use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys",
			    "the kernel's BTF is not at " KERNEL_BTF_PATH);
}

/* Process ids from BPF are looked up in /proc, so both must mean the same processes. */
struct error *kernel_proc_check(void)
{
	char own_id[32] = { 0 };

	if (readlink("/proc/self", own_id, sizeof(own_id) - 1) > 0 &&
	    strtol(own_id, NULL, 10) == getpid())
		return NULL;
	return error_new(ENOENT, "mount it there, as `unshare --mount-proc` does",
			 "/proc is not that of this PID namespace");
}

static struct error *check_deadlock(enum deadlock_verdict verdict, const char *release)
{
	if (verdict == DEADLOCK_HIDDEN)
		return error_new(ENOSYS,
				 "run as root or with CAP_SYSLOG, and with the sysctl "
				 "kernel.kptr_restrict at 0 or 1, or pass --allow-unsafe-kernel if "
				 "your vendor has backported the fix",
				 "Linux %s may deadlock when BPF reads a process's memory, and its "
				 "code cannot be checked for the fix",
				 release);
	if (verdict != DEADLOCK_POSSIBLE)
		return NULL;
	return error_new(ENOSYS,
			 "upgrade to 6.1.36, 6.3.10 or later, or pass --allow-unsafe-kernel if "
			 "your vendor has backported the fix",
			 "on Linux %s reading a process's memory from BPF can deadlock the machine",
			 release);
}

struct error *kernel_fitness_check(bool allow_unsafe_kernel, unsigned int *lacking)
{
	struct utsname kernel = { 0 };

	uname(&kernel);
	TRY(features_turned_off(lacking));
	libbpf_log_to(NULL);

	/* What else keeps the probes from loading stops the programs too, and is explained then. */
	features_probe(lacking);
	if (*lacking & FEATURE(BASICS))
		return error_new(ENOSYS, "upgrade to 5.10 or later",
				 "Linux %s is too old: it lacks basic BPF features",
				 kernel.release);
	if (allow_unsafe_kernel)
		return NULL;
	return check_deadlock(*lacking & FEATURE(SAFE_READS)
				      ? DEADLOCK_POSSIBLE
				      : deadlock_judge(kernel.release, kernel.version),
			      kernel.release);
}

struct error *kernel_support_check(bool allow_unsafe_kernel, unsigned int *lacking)
{
	TRY(kernel_capabilities_check());
	TRY(kernel_btf_check());
	TRY(kernel_proc_check());
	return kernel_fitness_check(allow_unsafe_kernel, lacking);
}

/* Opens and closes an event that counts nothing, on this thread. Gives 0 or an errno value. */
static int try_perf_event(bool with_kernel_registers)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.sample_type = with_kernel_registers ? PERF_SAMPLE_REGS_INTR : 0,
		.sample_regs_intr = with_kernel_registers,
	};
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? errno : 0;
}

/* The file is often not mounted. Lockdown also shows in an event that nothing else forbids.
 * `plain_event_code` is what try_perf_event(false) gave. */
static struct error *check_lockdown(int plain_event_code)
{
	AUTO_FREE char *modes = read_kernel_file(NULL, "/sys/kernel/security/lockdown");
	bool is_locked_down = modes ? strstr(modes, "[confidentiality]") != NULL
				    : plain_event_code == 0 && try_perf_event(true) == EPERM;

	if (!is_locked_down)
		return NULL;
	return error_new(EPERM, "boot it with lockdown=integrity or none",
			 "the kernel is in lockdown, where BPF may not read its memory");
}

struct error *kernel_lockdown_check(void)
{
	return check_lockdown(try_perf_event(false));
}

bool kernel_restricts_perf_events(void)
{
	AUTO_FREE char *level = read_kernel_file(NULL, "/proc/sys/kernel/perf_event_paranoid");

	return level && strtol(level, NULL, 10) > HIGHEST_MAINLINE_PARANOIA;
}

/* Only advice depends on this, so the number will do. */
static bool limits_memory_of_maps(void)
{
	struct utsname kernel;
	struct rlimit limit;

	return uname(&kernel) == 0 && release_parse(kernel.release) < RELEASE(5, 11, 0) &&
	       getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static struct error *explain_refusal(int code, const char *step, int plain_event_code)
{
	const char *cure = "run again with --verbose, and report what it prints";
	struct error *lockdown = check_lockdown(plain_event_code);
	bool forbids_events = code == EACCES && plain_event_code == EACCES;

	if (lockdown)
		return error_wrap(lockdown, "%s", step);
	if (code == EPERM && plain_event_code != EPERM && limits_memory_of_maps())
		cure = "raise the limit on locked memory (ulimit -l), or grant CAP_SYS_RESOURCE: "
		       "before Linux 5.11 BPF maps count against it";
	else if (code == EPERM)
		cure = "run it as the machine's own root, with no seccomp or security policy that "
		       "blocks bpf and perf_event_open";
	else if (forbids_events && kernel_restricts_perf_events())
		cure = "set the sysctl kernel.perf_event_paranoid to 2, or grant CAP_SYS_ADMIN";
	else if (forbids_events)
		cure = "let the security policy allow perf_event_open";
	else if (code == EMFILE)
		cure = "raise the limit on open files (ulimit -n)";
	else if (code == ENOMEM)
		cure = "free some memory; record and the other commands that take stacks need less "
		       "with a lower --max-stack-bytes and --max-depth";
	return error_system(code, cure, "%s", step);
}

struct error *kernel_refusal(int code, const char *step)
{
	return explain_refusal(code, step, try_perf_event(false));
}

struct error *kernel_buffer_refusal(int code, const char *step)
{
	int plain_event_code = try_perf_event(false);

	if (code != EPERM || !capabilities_lacking(CAPABILITY(IPC_LOCK)) || plain_event_code)
		return explain_refusal(code, step, plain_event_code);
	return error_new(code,
			 "raise the limit on locked memory (ulimit -l), or grant CAP_IPC_LOCK",
			 "%s: this user may lock no more memory", step);
}
