#include "export/secret.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/lines.h"

#define MAX_SECRET 4096

struct error *secret_check(const char *secret)
{
	if (!*secret)
		return error_new(EINVAL, NULL, "it is empty");
	if (strlen(secret) > MAX_SECRET)
		return error_new(EINVAL, NULL, "it is longer than %d bytes", MAX_SECRET);
	for (const char *next = secret; *next; next++) {
		if ((unsigned char)*next < ' ' || *next == '\x7f')
			return error_new(EINVAL, "give one line of text",
					 "it holds a line break or a control character");
	}
	return NULL;
}

struct error *secret_read(const char *path, char **out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t size;
	AUTO_FREE char *text = fd < 0 ? NULL : read_all(fd, 4 * MAX_SECRET, &size);

	if (!text)
		return error_system(errno, NULL, "cannot read %s", path);

	struct error *error = lines_decode(&text, &size);
	const char *secret = lines_trim(text);
	error = error ?: secret_check(secret);
	if (error)
		return error_wrap(error, "cannot use %s", path);
	*out = strdup(secret);
	return *out ? NULL : error_oom();
}

bool secret_matches(const char *secret, const char *offered)
{
	size_t length = strlen(secret);
	size_t offered_length = strlen(offered);
	volatile size_t difference = length ^ offered_length;

	for (size_t i = 0; i < offered_length; i++)
		difference |= (unsigned char)(offered[i] ^ secret[i % length]);
	return difference == 0;
}
