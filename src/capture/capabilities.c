#include "capture/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

/* These were split off CAP_SYS_ADMIN, which the kernel still accepts in their place. */
#define PARTS_OF_ADMIN (CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(CHECKPOINT_RESTORE))
#define MAX_CAPABILITIES 64

static const struct {
	uint64_t capability;
	const char *name;
} names[] = {
	{ CAPABILITY(BPF), "CAP_BPF" },
	{ CAPABILITY(PERFMON), "CAP_PERFMON" },
	{ CAPABILITY(SYS_PTRACE), "CAP_SYS_PTRACE" },
	{ CAPABILITY(DAC_READ_SEARCH), "CAP_DAC_READ_SEARCH" },
	{ CAPABILITY(CHECKPOINT_RESTORE), "CAP_CHECKPOINT_RESTORE" },
	{ CAPABILITY(SYSLOG), "CAP_SYSLOG" },
	{ CAPABILITY(SETUID), "CAP_SETUID" },
	{ CAPABILITY(SETGID), "CAP_SETGID" },
	{ CAPABILITY(SYS_ADMIN), "CAP_SYS_ADMIN" },
};

uint64_t capabilities_held(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

uint64_t capabilities_lacking(uint64_t wanted)
{
	uint64_t held = capabilities_held();

	return wanted & ~(held & CAPABILITY(SYS_ADMIN) ? held | PARTS_OF_ADMIN : held);
}

const char *capabilities_name(uint64_t set, char text[CAPABILITY_NAMES_SIZE])
{
	char *end = text;

	*end = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!(set & names[i].capability))
			continue;
		set &= ~names[i].capability;
		if (end > text)
			end = stpcpy(end, set ? ", " : " and ");
		end = stpcpy(end, names[i].name);
	}
	return text;
}

void capabilities_keep_only(uint64_t kept)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	uint64_t held = capabilities_held();

	if (kept & PARTS_OF_ADMIN & ~held)
		kept |= CAPABILITY(SYS_ADMIN);
	/* Without this one, a process can be read only by one that has all that it has. */
	if (kept & CAPABILITY(SYS_PTRACE) & ~held)
		kept |= held;
	kept &= held;

	/* Shrinking the bounding set takes CAP_SETPCAP. This closes the way back without it. */
	prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL);
	for (unsigned long number = 0; number < MAX_CAPABILITIES; number++) {
		if (!(kept >> number & 1))
			prctl(PR_CAPBSET_DROP, number, 0UL, 0UL, 0UL);
	}
	/* The empty inheritable set empties the ambient one too. */
	sets[0].effective = sets[0].permitted = (uint32_t)kept;
	sets[1].effective = sets[1].permitted = (uint32_t)(kept >> 32);
	syscall(SYS_capset, &header, sets);
}
