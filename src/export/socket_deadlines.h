#pragma once

#include "base/error.h"

/* Shuts sockets down when their time is up. A timeout on silence is not enough, since a client can
 * start it afresh with every byte. */
struct doorkeeper;

MUST_USE struct error *doorkeeper_start(struct doorkeeper **out);

/* Accepts NULL. */
void doorkeeper_free(struct doorkeeper *keeper);

/* Gives a socket that long from now. It must be forgotten before it is closed. */
void doorkeeper_allow(struct doorkeeper *keeper, int fd, uint64_t duration_ns);

void doorkeeper_forget(struct doorkeeper *keeper, int fd);
