#include <errno.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/dynamic_library.h"
#include "capture/capabilities.h"
#include "capture/deadlock.h"
#include "capture/features.h"
#include "capture/kernel_support.h"
#include "cli/doctor/process.h"
#include "cli/manual/help.h"
#include "cli/options/capture.h"
#include "cli/options/target.h"
#include "native/symbols/kernel_symbols.h"

#define TRIAL_RATE_HZ 999
#define TRIAL_CPU_NS (2 * NS_PER_SECOND)

struct doctor_settings {
	struct target_settings target;
	struct capture_choices capture;
};

/* What recording can do without. */
static const struct {
	uint64_t capabilities;
	enum verdict verdict;
	const char *loss;
} extras[] = {
	{ CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH), VERDICT_WARNING,
	  "other users' processes may be out of reach" },
	{ CAPABILITY(CHECKPOINT_RESTORE), VERDICT_WARNING,
	  "stacks end in libraries that were deleted or replaced" },
	{ CAPABILITY(SETUID) | CAPABILITY(SETGID), VERDICT_NOTE,
	  "other users' source lines and debug files are not read" },
	{ CAPABILITY(SYS_ADMIN), VERDICT_NOTE, "watch cannot use --on call or --on throw" },
};

static struct error *check(void *context, const struct operands *operands)
{
	struct doctor_settings *settings = context;

	vector_for_each(word, &operands->words)
		TRY(target_settings_add_pids(&settings->target, *word));
	return NULL;
}

static void examine_capabilities(struct findings *findings)
{
	char names[CAPABILITY_NAMES_SIZE];
	char cure[CAPABILITY_NAMES_SIZE + 32];

	if (!findings_check(findings, VERDICT_FAILURE, "capabilities", kernel_capabilities_check(),
			    "enough to load BPF programs"))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(extras); i++) {
		uint64_t lacking = capabilities_lacking(extras[i].capabilities);

		snprintf(cure, sizeof(cure), "grant %s", capabilities_name(lacking, names));
		if (lacking)
			findings_add(findings, extras[i].verdict, "capabilities", cure, "%s",
				     extras[i].loss);
	}
}

/* Why a kernel that was accepted is safe. Its code is read even where its version would do. */
static const char *deadlock_defence(void)
{
	switch (deadlock_by_own_code()) {
	case DEADLOCK_NO_CHECK:
		return "ruled out: the kernel has no hardened usercopy";
	case DEADLOCK_NO_LOCK:
		return "ruled out: the kernel's code does not take the lock";
	case DEADLOCK_FIXED:
		return "ruled out: the kernel's code has the fix";
	default:
		return "ruled out by the kernel's version alone";
	}
}

static void examine_machine(struct findings *findings, const struct capture_choices *choices)
{
	struct kernel_symbols *symbols = NULL;
	struct utsname kernel = { 0 };
	unsigned int lacking;

	uname(&kernel);
	if (findings_check(findings, VERDICT_FAILURE, "kernel",
			   kernel_fitness_check(choices->allow_unsafe_kernel, &lacking),
			   kernel.release) &&
	    !choices->allow_unsafe_kernel)
		findings_add(findings, VERDICT_OK, "deadlock", NULL, "%s", deadlock_defence());
	findings_check(findings, VERDICT_FAILURE, "BTF", kernel_btf_check(), KERNEL_BTF_PATH);
	findings_check(findings, VERDICT_FAILURE, "/proc", kernel_proc_check(),
		       "that of this PID namespace");
	examine_capabilities(findings);
	findings_check(findings, VERDICT_FAILURE, "lockdown", kernel_lockdown_check(),
		       "not in the way");
	findings_check(findings, VERDICT_WARNING, "openat2", identity_check_opening(), "allowed");
	findings_check(findings, VERDICT_WARNING, "kernel symbols",
		       kernel_symbols_load(KERNEL_SYMBOLS_PATH, &symbols), "visible");
	kernel_symbols_free(symbols);
}

/* Nothing fails for lack of these, so no other message would tell of them. */
static void show_limits_of_one_file(struct findings *findings)
{
	static const char *const limits[] = {
		"a command that is run for sudo's user gets only the groups in /etc/group",
		"requests use HTTP/1.1; RHEL's crypto policy and FIPS mode do not apply to TLS",
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		findings_add(findings, VERDICT_NOTE, "one file", NULL, "%s", limits[i]);
}

static void show_stand_ins(struct findings *findings, const struct programs *programs)
{
	unsigned int lacking = programs_lacking_features(programs);

	findings_add(findings, VERDICT_OK, "BPF build", NULL, "%s",
		     lacking & FULL_BUILD_FEATURES ? "plain, for older kernels" : "full");
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		const struct feature_facts *facts = feature_facts(feature);

		if (lacking >> feature & 1 && facts->stand_in)
			findings_add(findings, VERDICT_NOTE, "stand-in", NULL,
				     "no %s (Linux %s): %s", facts->name, facts->since,
				     facts->stand_in);
	}
}

/* Records this very process, until a stack has come all the way. */
static struct error *try_sampling(struct collector *collector)
{
	const struct recording_options options = { .rate_hz = TRIAL_RATE_HZ };
	uint64_t limit = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_CPU_NS;
	struct recording *recording;

	TRY(processes_attach(collector_processes(collector), getpid()));
	TRY(recording_start(collector, &options, &recording));
	while (!recording_counts(recording)->samples && clock_ns(CLOCK_THREAD_CPUTIME_ID) < limit)
		recording_wait(recording, 0, -1);
	recording_stop(recording);

	bool has_sampled = recording_counts(recording)->samples > 0;
	recording_free(recording);
	processes_detach(collector_processes(collector), getpid());
	return has_sampled ? NULL
			   : error_new(ETIMEDOUT, NULL, "the timer runs, but no sample arrives");
}

static void try_recording(struct findings *findings, const struct doctor_settings *settings)
{
	struct collector_options options = collector_options_for(&settings->capture);
	struct collector *collector;

	/* What would be warned of gets a line of its own. */
	options.capture.logger = settings->capture.verbose ? options.capture.logger : NULL;
	options.capture.scans_threads = true;
	if (!findings_check(findings, VERDICT_FAILURE, "BPF programs",
			    collector_open(&options, &collector), "loaded and attached"))
		return;
	show_stand_ins(findings, collector_source(collector)->programs);
	privileges_reduce();
	findings_check(findings, VERDICT_FAILURE, "sampling", try_sampling(collector),
		       "stacktap has sampled itself");
	vector_for_each(pid, &settings->target.target.pids) {
		putchar('\n');
		doctor_examine_process(findings, collector, *pid);
	}
	collector_free(collector);
}

static int run(void *context, const struct operands *operands)
{
	struct doctor_settings *settings = context;
	struct findings findings = { 0 };

	(void)operands;
	examine_machine(&findings, &settings->capture);
	if (IS_ONE_FILE)
		show_limits_of_one_file(&findings);
	if (!findings.counts[VERDICT_FAILURE])
		try_recording(&findings, settings);
	target_clear(&settings->target.target);

	bool fails = findings.counts[VERDICT_FAILURE];
	printf("\nRecording will %s.\n", fails ? "not work"
					 : findings.counts[VERDICT_WARNING]
						 ? "work, with the gaps marked 'warn'"
						 : "work");
	return finish_printing() == STATUS_OK && !fails ? STATUS_OK : STATUS_FAILED;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check what works here, and say how to fix the rest",
	.synopsis = "[FLAGS] [PID...]",
	.description =
		"Checks the kernel and this process's privileges, loads the BPF programs and "
		"samples itself. For a process it also shows the interpreter, and which "
		"libraries lack symbols or unwind tables. It changes nothing, and exits with 0 "
		"if recording will work.",
	.examples =
		(const struct example[]){
			{ "sudo stacktap doctor",
			  "Find out whether this machine can be profiled." },
			{ "sudo stacktap doctor 1234",
			  "See what to install to name all frames of process 1234." },
			{ 0 },
		},
	.groups =
		(const struct group_use[]){
			{ &capture_flags, offsetof(struct doctor_settings, capture) },
			{ 0 },
		},
	.wordings =
		(const struct flag_wording[]){
			{ "frames", NULL },
			{ "unwind", NULL },
			{ "max-depth", NULL },
			{ "max-stack-bytes", NULL },
			{ "max-table-bytes", NULL },
			{ 0 },
		},
	.privileges = PRIVILEGE_FILES | PRIVILEGE_OBSERVING,
	.settings_size = sizeof(struct doctor_settings),
	.takes_words = true,
	.word_kind = VALUE_PID,
	.check = check,
	.run = run,
};
