#pragma once

/* How the producers of folded stacks spell frames, and the threads that some put before them. */

#include "format/stack_builder.h"

/* stacktap's own spellings, which py-spy shares. */
frame_parser parse_folded_frame;

/* FILE:FUNCTION:LINE, of Austin and of Python's profiling.sampling. */
frame_parser parse_colon_frame;

/* The same where the file may be a library, as from austinp. */
frame_parser parse_mixed_colon_frame;

/* Whether a frame is in Python, to judge by a name and a source file that has a line. */
bool looks_like_python(const char *name, const char *file);

/* Whether this is the frame by which py-spy names a process or a thread. */
bool is_py_spy_heading(const char *spelling);

/* Takes the frames that name a process or a thread off the start of `*frames`, which becomes NULL
 * if there are no others. `owner` borrows from them. Gives the parser for the rest. */
frame_parser *take_headings(char **frames, struct stack_owner *owner);
