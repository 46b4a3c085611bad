#pragma once

/* Messages are all that stacktap says on standard error. Text from a target is made safe here. */

#include "base/error.h"
#include "base/log.h"

PRINTF_LIKE(1) void say(const char *format, ...);

/* One line with the cause and the cure. Frees the error. */
void say_error(struct error *error);

/* A line that the next one replaces. Shown only on a terminal, and only in the foreground. */
PRINTF_LIKE(1) void say_progress(const char *format, ...);
void erase_progress(void);

/* What is added to a line that names a wait. It must last. */
void messages_set_cure_for_waits(const char *cure);

/* Passes warnings and waits on, and with `verbose` details too. */
const struct logger *message_logger(bool verbose);
