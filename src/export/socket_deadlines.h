#pragma once

#include "base/error.h"

/* Shuts sockets down when their time is up. A timeout on silence is not enough, since a client can
 * start it afresh with every byte. */
struct socket_deadlines;

MUST_USE struct error *socket_deadlines_start(struct socket_deadlines **out);

/* Accepts NULL. */
void socket_deadlines_free(struct socket_deadlines *deadlines);

/* Gives a socket that long from now. It must be forgotten before it is closed. */
void socket_deadlines_allow(struct socket_deadlines *deadlines, int fd, uint64_t duration_ns);

void socket_deadlines_forget(struct socket_deadlines *deadlines, int fd);
