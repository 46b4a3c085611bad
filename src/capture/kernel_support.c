#include "capture/kernel_support.h"

#include <ctype.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define PRIVILEGE_CURE "run it with sudo"

#define RELEASE(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))

static unsigned long parse_release(const char *text)
{
	unsigned long parts[3] = { 0 };
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && isdigit((unsigned char)*text); i++) {
		parts[i] = strtoul(text, &end, 10);
		text = *end == '.' ? end + 1 : "";
	}
	return RELEASE(parts[0], parts[1], parts[2]);
}

/* Debian calls each kernel of a series X.Y.0, and gives the true version in the other string. */
static unsigned long true_release(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");

	return MAX(parse_release(release), debian ? parse_release(debian + strlen("Debian ")) : 0);
}

struct error *kernel_version_check(const char *release, const char *version,
				   bool allow_unsafe_kernel)
{
	unsigned long found = true_release(release, version);

	if (found >= RELEASE(6, 3, 10) || (found >= RELEASE(6, 1, 36) && found < RELEASE(6, 2, 0)))
		return NULL;
	if (allow_unsafe_kernel)
		return NULL;
	if (found < RELEASE(6, 1, 0))
		return error_new(
			ENOSYS,
			"upgrade to 6.1.36 or later, or pass --allow-unsafe-kernel if your "
			"vendor has backported its BPF features and fixes",
			"Linux %s is too old", release);
	return error_new(ENOSYS,
			 "upgrade to 6.1.36, 6.3.10 or later, or pass --allow-unsafe-kernel if "
			 "your vendor has backported the fix",
			 "on Linux %s reading a process's memory from BPF can deadlock the machine",
			 release);
}

static bool has_capability(const struct __user_cap_data_struct *sets, unsigned int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static struct error *check_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets) != 0 || has_capability(sets, CAP_SYS_ADMIN))
		return NULL;

	bool bpf = has_capability(sets, CAP_BPF);
	bool perfmon = has_capability(sets, CAP_PERFMON);
	if (bpf && perfmon)
		return NULL;

	const char *missing = bpf ? "CAP_PERFMON" : perfmon ? "CAP_BPF" : "CAP_BPF and CAP_PERFMON";
	return error_new(EPERM,
			 geteuid() ? PRIVILEGE_CURE : "grant that to this container or service",
			 "no permission to load BPF programs: this process lacks %s", missing);
}

/* Process ids from BPF are looked up in /proc, so both must mean the same processes. */
static struct error *check_proc(void)
{
	char own_id[32] = { 0 };

	if (readlink("/proc/self", own_id, sizeof(own_id) - 1) > 0 &&
	    strtol(own_id, NULL, 10) == getpid())
		return NULL;
	return error_new(ENOENT, "mount it there, as `unshare --mount-proc` does",
			 "/proc is not that of this PID namespace");
}

struct error *kernel_support_check(bool allow_unsafe_kernel)
{
	struct utsname kernel;

	if (uname(&kernel) == 0)
		TRY(kernel_version_check(kernel.release, kernel.version, allow_unsafe_kernel));
	TRY(check_capabilities());
	if (access(BTF_PATH, R_OK) != 0)
		return error_system(errno,
				    "use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys",
				    "the kernel's BTF is not at " BTF_PATH);
	return check_proc();
}

static bool is_locked_down(void)
{
	AUTO_FREE char *modes = read_kernel_file(NULL, "/sys/kernel/security/lockdown");

	return modes && strstr(modes, "[confidentiality]");
}

/* Levels above 2 are a patch of Debian's and Ubuntu's, which CAP_PERFMON does not get past. */
static bool reserves_perf_events(void)
{
	AUTO_FREE char *level = read_kernel_file(NULL, "/proc/sys/kernel/perf_event_paranoid");

	return level && strtol(level, NULL, 10) > 2;
}

struct error *kernel_refusal(int code, const char *step)
{
	const char *cure = "run again with --verbose, and report what it prints";

	if (is_locked_down())
		cure = "the kernel is in lockdown; boot it with lockdown=integrity or none";
	else if (code == EACCES && reserves_perf_events())
		cure = "grant CAP_SYS_ADMIN, or set the sysctl kernel.perf_event_paranoid to 2";
	else if (code == EPERM)
		cure = "run it as the machine's own root, with no seccomp or security policy that "
		       "blocks bpf and perf_event_open";
	else if (code == EMFILE)
		cure = "raise the limit on open files (ulimit -n)";
	else if (code == ENOMEM)
		cure = "free some memory, or lower --max-stack-bytes and --max-depth";
	return error_system(code, cure, "%s", step);
}
