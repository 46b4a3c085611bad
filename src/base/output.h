#pragma once

/* An output is a result on its way to standard output, or to a file that appears whole or not at
 * all. */

#include <stdio.h>

#include "base/error.h"

struct output;

/* `path` is "-" for standard output. Fails now if the result could not be put there later. A file
 * that exists stays as it is until output_commit(). */
MUST_USE struct error *output_open(const char *path, struct output **out);

/* Gives a new file to this user when it is committed, as after sudo. A file that is replaced keeps
 * its owner and mode. */
void output_set_owner(struct output *output, uid_t user, gid_t group);

/* Writes to the stream always seem to succeed: output_commit() reports the first that did not. It
 * has no fileno(), and belongs to the output. */
FILE *output_stream(struct output *output);

/* The descriptor of a pipe or device, whose reader can hold writes up; 0 for a file. */
int output_fd(const struct output *output);

bool output_is_terminal(const struct output *output);

/* Sends on what was written. False once a write has failed, as when the reader has gone. */
bool output_flush(struct output *output);

/* Puts what was written in place. A reader that has closed its pipe is no failure. */
MUST_USE struct error *output_commit(struct output *output);

/* Discards the result unless it was committed. Accepts NULL. */
void output_free(struct output *output);
