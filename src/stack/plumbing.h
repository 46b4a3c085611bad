#pragma once

/* Plumbing is native code that only starts a thread or passes a call along, which `--frames mixed`
 * hides. This module knows it by names; stack/selection.c adds what a frame's place tells. */

#include "base/frame.h"

/* Whether a native frame is a runtime's function that only starts it up or passes a call along. */
bool plumbing_has_name(const struct frame *frame);

/* Whether a named native frame has the name by which a runtime's code calls it, as in list.sort. */
bool plumbing_is_built_in(const struct frame *frame);

/* Whether a name is that of a function that runs a runtime's code. */
bool plumbing_is_evaluator(const char *name);

/* Whether a runtime's function of this name carries out an operator or manages objects. It is no
 * plumbing, since it does work, but that is the work of the line itself and not of a call. */
bool plumbing_is_operation(const char *name);

/* Whether the C function of this name only starts a program or a thread. */
bool plumbing_starts_threads(const char *name);

/* A module's roles as far as its path tells them, for a profile that does not state them. */
uint8_t plumbing_roles_by_path(const char *path);
