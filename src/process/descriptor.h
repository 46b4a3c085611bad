#pragma once

/* Says what a thread's descriptors are open on. */

#include <stdio.h>
#include <sys/types.h>

#include "base/util.h"

/* A namer keeps the last table of sockets that it read, so it serves for one process and one
 * moment. A zeroed one is ready. */
struct descriptor_namer {
	char protocol[16];
	char *sockets;
};

/* Prints "fd 3 /var/log/app.log" or "fd 4 tcp 10.0.0.1:41000 -> 10.0.0.2:5432". The target can
 * block this, so it belongs in a worker. */
void descriptor_print(struct descriptor_namer *namer, pid_t tid, int fd, FILE *stream);

void descriptor_namer_clear(struct descriptor_namer *namer);
