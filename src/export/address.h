#pragma once

/* The address on which a server listens. Names are never looked up, so what is loopback is beyond
 * doubt. */

#include <arpa/inet.h>

#include "base/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define ADDRESS_TEXT_SIZE (INET6_ADDRSTRLEN + sizeof("[]:65535"))

/* HOST:PORT or [HOST]:PORT, where HOST is numeric or localhost. Without one it is 127.0.0.1. */
MUST_USE struct error *address_parse(const char *text, union address *address);

/* The same for a host alone. */
MUST_USE bool address_parse_host(const char *host, union address *address);

bool address_is_loopback(const union address *address);
void address_format(const union address *address, char text[ADDRESS_TEXT_SIZE]);

/* A port of 0 in `address` is replaced by the one that the kernel chose. */
MUST_USE struct error *address_listen(union address *address, int *fd);

/* Whether a Host header names this machine, as reached through the connection `fd`. Its port does
 * not matter, since a tunnel may change that. */
bool address_is_own_host(const char *header, int fd);
