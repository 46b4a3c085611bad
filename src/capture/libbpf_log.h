#pragma once

/* Keeps libbpf's messages off standard error. */

#include "base/log.h"

/* From now on they are details for `logger`, as far as this thread causes them. NULL drops them. */
void libbpf_log_to(const struct logger *logger);
