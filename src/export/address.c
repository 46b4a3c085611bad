#include "export/address.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/number.h"

#define BACKLOG 128

bool address_parse_host(const char *host, union address *address)
{
	char inner[INET6_ADDRSTRLEN];
	size_t length = strlen(host);

	*address = (union address){ .v6 = { 0 } };
	if (*host == '[' && ends_with(host, "]") && length - 2 < sizeof(inner)) {
		snprintf(inner, sizeof(inner), "%.*s", (int)length - 2, host + 1);
		address->v6.sin6_family = AF_INET6;
		return inet_pton(AF_INET6, inner, &address->v6.sin6_addr) == 1;
	}
	address->v4.sin_family = AF_INET;
	return inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
			 &address->v4.sin_addr) == 1;
}

struct error *address_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	AUTO_FREE char *host = strndup(text, colon ? (size_t)(colon - text) : 0);
	uint64_t port;

	if (!host)
		return error_oom();

	struct error *error = parse_count(colon ? colon + 1 : text, 0, UINT16_MAX, &port);
	error_free(error);
	if (error || !address_parse_host(*host ? host : "localhost", address))
		return error_new(EINVAL, "give a port, or a numeric address like 127.0.0.1:6061",
				 "'%s' is not a valid address", text);
	/* Both families keep it in the same place. */
	address->v4.sin_port = htons((uint16_t)port);
	return NULL;
}

/* An IPv4 address in its IPv6 form, which is how a socket for both families reports it. */
static struct in6_addr widen(const union address *address)
{
	struct in6_addr wide = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	if (address->any.sa_family == AF_INET6)
		return address->v6.sin6_addr;
	memcpy(&wide.s6_addr[12], &address->v4.sin_addr, sizeof(address->v4.sin_addr));
	return wide;
}

bool address_is_loopback(const union address *address)
{
	struct in6_addr wide = widen(address);

	return IN6_IS_ADDR_LOOPBACK(&wide) ||
	       (IN6_IS_ADDR_V4MAPPED(&wide) && wide.s6_addr[12] == IN_LOOPBACKNET);
}

void address_format(const union address *address, char text[ADDRESS_TEXT_SIZE])
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN];

	inet_ntop(address->any.sa_family,
		  is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(text, ADDRESS_TEXT_SIZE, is_v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(address->v4.sin_port));
}

struct error *address_listen(union address *address, int *fd)
{
	AUTO_CLOSE int listener =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*address);
	char text[ADDRESS_TEXT_SIZE];

	address_format(address, text);
	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
	    bind(listener, &address->any, size) != 0 || listen(listener, BACKLOG) != 0 ||
	    getsockname(listener, &address->any, &size) != 0)
		return error_system(errno, "choose another address with --listen",
				    "cannot listen on %s", text);
	*fd = take_fd(&listener);
	return NULL;
}

bool address_is_own_host(const char *header, int fd)
{
	const char *end = strchrnul(*header == '[' ? strchrnul(header, ']') : header, ':');
	AUTO_FREE char *host = strndup(header, (size_t)(end - header));
	char own_name[HOST_NAME_MAX + 1] = "";
	union address named;
	union address local = { .v6 = { 0 } };
	socklen_t size = sizeof(local);

	if (!host || (*end && end[1 + strspn(end + 1, "0123456789")]) ||
	    getsockname(fd, &local.any, &size) != 0)
		return false;
	if (!address_parse_host(host, &named))
		return gethostname(own_name, sizeof(own_name) - 1) == 0 &&
		       strcasecmp(host, own_name) == 0;

	struct in6_addr named_wide = widen(&named);
	struct in6_addr local_wide = widen(&local);
	return address_is_loopback(&named) || IN6_ARE_ADDR_EQUAL(&named_wide, &local_wide);
}
