#include "capture/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "features.skel.h"

#define KERNEL_ENOTSUPP 524 /* not meant for user space, but BPF gives it */

static const struct feature_facts features[FEATURE_COUNT] = {
	[FEATURE_BASICS] = { "basics", "5.10", "basics", NULL },
	[FEATURE_TASK_POINTERS] = { "task-pointers", "5.11", "task_pointers",
				    "a helper reads the current task" },
	[FEATURE_POINTER_ARGS] = { "pointer-args", "5.12", "pointer_args",
				   "each function looks up its state" },
	[FEATURE_FORMATTING] = { "formatting", "5.13", "formatting",
				 "kernel frames are named from all of /proc/kallsyms" },
	[FEATURE_TASK_REGISTERS] = { "task-registers", "5.15", "task_registers",
				     "the registers are found on the kernel stack" },
	[FEATURE_COOKIES] = { "cookies", "5.15", "cookies",
			      "timers and probes are told apart by their attributes" },
	[FEATURE_LOOPS] = { "loops", "5.17", "loops", "loops run in batches" },
	[FEATURE_DYNPTRS] = { "dynptrs", "5.19", "dynptrs", "samples pass through a buffer" },
	[FEATURE_GROWING_MAPS] = { "growing-maps", "6.1", "growing_maps",
				   "the tables of processes are allocated whole" },
	[FEATURE_PROCESS_SCANS] = { "process-scans", "6.1", NULL,
				    "a scan passes over all threads of the machine" },
	[FEATURE_SAFE_READS] = { "safe-reads", NULL, NULL, NULL },
};

const struct feature_facts *feature_facts(enum feature feature)
{
	return &features[feature];
}

unsigned long release_parse(const char *text)
{
	unsigned long parts[3] = { 0 };
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && isdigit((unsigned char)*text); i++) {
		parts[i] = strtoul(text, &end, 10);
		text = *end == '.' ? end + 1 : "";
	}
	return RELEASE(parts[0], parts[1], parts[2]);
}

static bool is_version(const char *word)
{
	int length = 0;

	// NOLINTNEXTLINE(cert-err33-c): `length` tells whether it all matched
	sscanf(word, "%*2[0-9].%*2[0-9]%n", &length);
	return length && !word[length];
}

static struct error *unknown_word(const char *word)
{
	char cure[256];
	char *end = stpcpy(cure, "give a version such as 5.15, or any of");

	for (size_t i = 0; i < FEATURE_COUNT; i++)
		end = stpcpy(stpcpy(end, i ? ", " : " "), features[i].name);
	return error_new(EINVAL, cure, OLDER_KERNEL_VARIABLE ": '%s' is no feature or version",
			 word);
}

struct error *features_parse(const char *text, unsigned int *turned_off)
{
	AUTO_FREE char *words = strdup(text);
	unsigned int all = 0;
	char *rest;

	if (!words)
		return error_oom();
	for (char *word = strtok_r(words, ",", &rest); word; word = strtok_r(NULL, ",", &rest)) {
		unsigned int meant = 0;

		for (size_t i = 0; i < FEATURE_COUNT; i++) {
			if (equals(word, features[i].name) ||
			    (is_version(word) && features[i].since &&
			     release_parse(features[i].since) > release_parse(word)))
				meant |= 1U << i;
		}
		if (!meant && !is_version(word))
			return unknown_word(word);
		all |= meant;
	}
	*turned_off = all;
	return NULL;
}

struct error *features_turned_off(unsigned int *turned_off)
{
	return features_parse(secure_getenv(OLDER_KERNEL_VARIABLE) ?: "", turned_off);
}

/* Gives 0 if the kernel takes the probes of all these features, or else an errno value. */
static int try_probes(unsigned int set)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct features_bpf *probes = features_bpf__open();

	if (!probes)
		return errno;
	for (size_t i = 0; i < FEATURE_COUNT; i++) {
		if (set >> i & 1 && features[i].probe)
			bpf_program__set_autoload(
				bpf_object__find_program_by_name(probes->obj, features[i].probe),
				true);
	}

	int code = -features_bpf__load(probes);
	if (!code && set & FEATURE(BASICS))
		code = -bpf_prog_test_run_opts(bpf_program__fd(probes->progs.basics), &run);
	features_bpf__destroy(probes);
	return code;
}

static bool means_lacking(int code)
{
	return code == EINVAL || code == EACCES || code == EOPNOTSUPP || code == KERNEL_ENOTSUPP;
}

/* All are tried at once first, which is all that it costs a new kernel. */
void features_probe(unsigned int *lacking)
{
	if (!means_lacking(try_probes(~*lacking)))
		return;
	for (size_t i = 0; i < FEATURE_COUNT; i++) {
		int code = features[i].probe && !(*lacking >> i & 1) ? try_probes(1U << i) : 0;

		/* The verifier has nothing to object to in the basics, but a security policy may.
		 */
		if (i == FEATURE_BASICS && code == EACCES)
			return;
		if (means_lacking(code))
			*lacking |= 1U << i;
	}
}
