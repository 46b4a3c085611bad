#include "process/descriptor.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/xattr.h>

#include "base/file.h"

/* About 25,000 sockets. The kernel takes long to list many more. */
#define MAX_TABLE_BYTES (4 << 20)

#define SOCKET_PREFIX "socket:["
#define TCP_LISTEN_STATE "0A"

enum table_column {
	INET_LOCAL = 1,
	INET_REMOTE = 2,
	INET_STATE = 3,
	INET_INODE = 9,
	UNIX_INODE = 6,
	UNIX_PATH = 7,
};

static const struct {
	const char *protocol;
	const char *table;
} tables[] = {
	{ "TCP", "tcp" },    { "TCPv6", "tcp6" }, { "UDP", "udp" },
	{ "UDPv6", "udp6" }, { "UNIX", "unix" },  { "UNIX-STREAM", "unix" },
};

static const char *column(const char *line, enum table_column wanted)
{
	line += strspn(line, " ");
	for (unsigned int i = 0; i < wanted; i++) {
		line += strcspn(line, " \n");
		line += strspn(line, " ");
	}
	return line;
}

/* The kernel prints an address as 32-bit words in the machine's own byte order. */
static void print_endpoint(const char *text, FILE *stream)
{
	size_t digits = strcspn(text, ":\n");
	char address[INET6_ADDRSTRLEN] = "";
	uint32_t words[4] = { 0 };
	bool is_ipv6 = digits == 2 * sizeof(words);

	for (size_t i = 0; i < MIN(digits / 8, ARRAY_SIZE(words)); i++) {
		char word[9] = { 0 };

		words[i] = (uint32_t)strtoul(memcpy(word, text + 8 * i, 8), NULL, 16);
	}
	inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, words, address, sizeof(address));
	fprintf(stream, is_ipv6 ? " [%s]:%lu" : " %s:%lu", address,
		text[digits] == ':' ? strtoul(text + digits + 1, NULL, 16) : 0);
}

static void print_row(const char *row, bool is_unix, FILE *stream)
{
	if (is_unix) {
		const char *path = column(row, UNIX_PATH);
		int length = (int)strcspn(path, "\n");

		fprintf(stream, "%s%.*s", length ? " " : "", length, path);
		return;
	}

	const char *remote = column(row, INET_REMOTE);
	print_endpoint(column(row, INET_LOCAL), stream);
	if (starts_with(column(row, INET_STATE), TCP_LISTEN_STATE)) {
		fputs(" (listening)", stream);
	} else if (remote[strspn(remote, "0:")] != ' ') {
		fputs(" ->", stream);
		print_endpoint(remote, stream);
	}
}

static const char *table_of(struct descriptor_namer *namer, pid_t tid, const char *name)
{
	char path[64];

	if (equals(namer->protocol, name))
		return namer->sockets;
	snprintf(namer->protocol, sizeof(namer->protocol), "%s", name);
	snprintf(path, sizeof(path), "/proc/%d/net/%s", tid, name);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	free(namer->sockets);
	return namer->sockets = fd < 0 ? NULL : read_all(fd, MAX_TABLE_BYTES, NULL);
}

static bool print_socket(struct descriptor_namer *namer, pid_t tid, const char *link,
			 unsigned long inode, FILE *stream)
{
	char protocol[32] = { 0 };
	const char *name = NULL;

	getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (equals(protocol, tables[i].protocol))
			name = tables[i].table;
	}

	bool is_unix = name && equals(name, "unix");
	for (const char *row = name ? table_of(namer, tid, name) : NULL;
	     row && (row = strchr(row, '\n')) && *++row;) {
		if (strtoul(column(row, is_unix ? UNIX_INODE : INET_INODE), NULL, 10) != inode)
			continue;
		fprintf(stream, " %.*s", (int)strcspn(name, "6"), name);
		if (is_unix)
			fprintf(stream, " " SOCKET_PREFIX "%lu]", inode);
		print_row(row, is_unix, stream);
		return true;
	}
	return false;
}

void descriptor_print(struct descriptor_namer *namer, pid_t tid, int fd, FILE *stream)
{
	char opened[PATH_MAX] = { 0 };
	char link[64];

	fprintf(stream, "fd %d", fd);
	snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, fd);
	if (readlink(link, opened, sizeof(opened) - 1) <= 0)
		return;
	if (!starts_with(opened, SOCKET_PREFIX) ||
	    !print_socket(namer, tid, link, strtoul(opened + strlen(SOCKET_PREFIX), NULL, 10),
			  stream))
		fprintf(stream, " %s", opened);
}

void descriptor_namer_clear(struct descriptor_namer *namer)
{
	free(namer->sockets);
	*namer = (struct descriptor_namer){ 0 };
}
