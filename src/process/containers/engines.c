#include "process/containers/engines.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "process/identity.h"

#define MAX_PASSWD_BYTES (16 << 20)

/* Parsed, a file can take 80 times its size, and an image's labels go even into root's. */
#define MAX_BYTES_OF_ROOT (1 << 20)
#define MAX_BYTES_OF_USER (256 << 10)
#define MAX_TOTAL_OF_USER (2 << 20)

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* The host's own file, since this process may be in a container with another. It is read first,
 * because a stream that stalls can hold up the exit. */
static void find_home(struct host_files *host)
{
	AUTO_CLOSE int fd = identity_open(&identity_of_stacktap, host->root_fd, "/etc/passwd");
	size_t size = 0;
	AUTO_FREE char *users = fd < 0 ? NULL : read_all(fd, MAX_PASSWD_BYTES, &size);
	FILE *file = users ? fmemopen(users, size, "r") : NULL;
	struct passwd *user;
	struct passwd entry;
	char text[2 * PATH_MAX];

	if (!file)
		return;
	while (!*host->home && fgetpwent_r(file, &entry, text, sizeof(text), &user) == 0) {
		if (user->pw_uid == host->owner && user->pw_dir)
			snprintf(host->home, sizeof(host->home), "%s", user->pw_dir);
	}
	fclose(file);
}

bool host_files_open(struct host_files *host, const char *root, uid_t owner)
{
	*host = (struct host_files){ .root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC),
				     .owner = owner };
	if (host->root_fd >= 0 && owner)
		find_home(host);
	return host->root_fd >= 0;
}

/* stacktap may be unable to take on a user's rights. So a user's file must belong to that user,
 * which keeps a link from leading to another's. */
json_t *host_files_read_json(struct host_files *host, const char *format, ...)
{
	size_t limit = host->owner ? MIN(MAX_BYTES_OF_USER, MAX_TOTAL_OF_USER - host->bytes_read)
				   : MAX_BYTES_OF_ROOT;
	char path[PATH_MAX];
	struct stat status;
	va_list arguments;
	size_t size;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	AUTO_CLOSE int fd = identity_open(&identity_of_stacktap, host->root_fd, path);
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != host->owner ||
	    (uint64_t)status.st_size > limit)
		return NULL;

	AUTO_FREE char *text = read_all(fd, limit, &size);
	if (!text)
		return NULL;
	host->bytes_read += size;
	return json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
}

DIR *host_files_list(const struct host_files *host, const char *path)
{
	AUTO_CLOSE int fd = identity_open_directory(&identity_of_stacktap, host->root_fd, path);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (directory)
		take_fd(&fd);
	return directory;
}

bool questions_are_for(const name_questions *questions, enum container_engine engine)
{
	vector_for_each(question, questions) {
		if (question_is_for(question, engine))
			return true;
	}
	return false;
}

/* Without a slash, no name passes for a service of Kubernetes. */
bool name_copy(char *room, size_t size, const char *name)
{
	size_t length = name ? strspn(name, NAME_CHARACTERS) : 0;

	if (!length || name[length] || length >= size)
		return false;
	memcpy(room, name, length + 1);
	return true;
}
