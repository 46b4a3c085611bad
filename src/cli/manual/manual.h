#pragma once

/* The manual's source: what the help, the man page, the reference and the completions are all
 * written from. */

#include <stdio.h>

#include "cli/options/options.h"

#define MANUAL_INTRODUCTION                                                                      \
	"stacktap shows what a process is doing, from outside and without stopping it: kernel, " \
	"native, Python, Java and JavaScript frames in one stack."

/* A flag as one command offers it. */
struct offer {
	const struct flag *flag;
	const char *title;
	bool starts_section;
	char help[512];

	const struct group_use *use;
};

/* Moves on from a zeroed offer. False past the last. */
bool offer_next(const struct command *command, struct offer *offer);

#define for_each_offer(name, command) for (struct offer name = { 0 }; offer_next(command, &name);)

/* Each value that a flag can have in turn, and then NULL. */
const char *flag_choice(const struct flag *flag, size_t index);

struct definition {
	const char *term;
	const char *meaning;
};

struct glossary {
	const char *title;
	const char *heading;                  /* of the terms */
	const struct definition *definitions; /* ends with a zeroed one */
};

/* The exit statuses and the environment. Ends with a zeroed one. */
extern const struct glossary glossaries[];

void manual_write_man_page(FILE *stream);
void manual_write_markdown(FILE *stream);
void manual_write_bash_completion(FILE *stream);
void manual_write_zsh_completion(FILE *stream);
