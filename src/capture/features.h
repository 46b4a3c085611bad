#pragma once

/* The features that a kernel may lack, and what stands in for each. The kernel is asked for them:
 * its number says little, since vendors backport. */

#include "base/error.h"

/* Takes names of features to do without, or a version that stands for all which came later. */
#define OLDER_KERNEL_VARIABLE "STACKTAP_OLDER_KERNEL"

enum feature {
	FEATURE_BASICS,
	FEATURE_TASK_POINTERS,
	FEATURE_POINTER_ARGS,
	FEATURE_FORMATTING,
	FEATURE_TASK_REGISTERS,
	FEATURE_COOKIES,
	FEATURE_LOOPS,
	FEATURE_DYNPTRS,
	FEATURE_GROWING_MAPS,
	FEATURE_PROCESS_SCANS,
	FEATURE_SAFE_READS,
	FEATURE_COUNT
};

/* Sets of features are masks of these bits. */
#define FEATURE(name) (1U << FEATURE_##name)

/* Without any one of these the plain build of the programs is loaded, which uses none of them but
 * cookies. The last is here since no verifier before 6.1 has been tried with the full build. */
#define FULL_BUILD_FEATURES                                                         \
	(FEATURE(TASK_POINTERS) | FEATURE(POINTER_ARGS) | FEATURE(TASK_REGISTERS) | \
	 FEATURE(COOKIES) | FEATURE(LOOPS) | FEATURE(DYNPTRS) | FEATURE(GROWING_MAPS))

struct feature_facts {
	const char *name;
	const char *since;    /* the version of Linux that brought it; NULL if none did alone */
	const char *probe;    /* a program in bpf/features.bpf.c; NULL if it is found otherwise */
	const char *stand_in; /* NULL if there is none */
};

const struct feature_facts *feature_facts(enum feature feature);

/* A number by which the likes of "5.15" and "6.1.36-custom" can be compared. */
#define RELEASE(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))
unsigned long release_parse(const char *text);

/* Those that a value of OLDER_KERNEL_VARIABLE turns off. */
MUST_USE struct error *features_parse(const char *text, unsigned int *turned_off);

/* The same for this process's own value, if it has one. */
MUST_USE struct error *features_turned_off(unsigned int *turned_off);

/* Adds to `*lacking` those that have a probe and fail it. A refusal for another reason, such as a
 * lack of permission, adds nothing. */
void features_probe(unsigned int *lacking);
