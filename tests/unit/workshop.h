#pragma once

#include "native/symbols/symbols.h"

/* A temporary directory in which a test builds files with the real tools. In commands, $SOURCES is
 * the folder of the programs whose code is named. */
struct workshop {
	char path[64];
	int fd;
	char *output;
	char warnings[4096];
	struct logger logger;
	const char *debug_directories[2];
	struct debug_search search;
	struct file_access access;
	struct image *image;
	struct symbols *symbols;
};

int workshop_set_up(void **state);
int workshop_tear_down(void **state);

#define workshop_test(test) \
	cmocka_unit_test_setup_teardown(test, workshop_set_up, workshop_tear_down)

/* Runs a shell command there, which must succeed. Its output lasts until the next command. */
PRINTF_LIKE(2) char *workshop_run(struct workshop *workshop, const char *format, ...);

/* Opens a file as a process would know it whose root is the workshop, in place of the last one. */
void workshop_open(struct workshop *workshop, const char *path);

/* Where nm says that a symbol is. */
uint64_t workshop_address(struct workshop *workshop, const char *file, const char *symbol);

size_t workshop_lookup(struct workshop *workshop, uint64_t address,
		       struct native_name names[MAX_INLINE_DEPTH]);

/* The name of the physical function, or "" if there is none. */
const char *workshop_name(struct workshop *workshop, uint64_t address);
