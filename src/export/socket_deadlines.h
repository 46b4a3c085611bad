#pragma once

/* Socket deadlines shut a connection down when its time is up. A timeout on silence is not enough,
 * since a client can start it afresh with every byte. */

#include "base/error.h"

struct socket_deadlines;

MUST_USE struct error *socket_deadlines_start(struct socket_deadlines **out);

/* Accepts NULL. */
void socket_deadlines_free(struct socket_deadlines *deadlines);

/* Gives a socket `duration_ns` from now. The socket must be forgotten before it is closed. */
void socket_deadlines_allow(struct socket_deadlines *deadlines, int fd, uint64_t duration_ns);

void socket_deadlines_forget(struct socket_deadlines *deadlines, int fd);
