#pragma once

/* Small helpers that every file uses: attributes, clean-up at the end of a scope, and tests on
 * strings. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

static inline void free_at_scope_end(void *variable)
{
	free(*(void **)variable);
}

static inline void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

static inline void close_at_scope_end(const int *fd)
{
	close_if_open(*fd);
}

#define AUTO_FREE __attribute__((cleanup(free_at_scope_end)))
#define AUTO_CLOSE __attribute__((cleanup(close_at_scope_end)))

/* Moves a pointer out of a variable, so that its clean-up does nothing. */
#define TAKE(pointer)                              \
	({                                         \
		typeof(pointer) taken = (pointer); \
		(pointer) = NULL;                  \
		taken;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* For qsort() and bsearch(). */
static inline int compare_words(const void *left, const void *right)
{
	uint64_t first = *(const uint64_t *)left;
	uint64_t second = *(const uint64_t *)right;

	return (first > second) - (first < second);
}

static inline bool equals(const char *left, const char *right)
{
	return strcmp(left, right) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The first of the prefixes that the text starts with, or NULL. */
static inline const char *find_prefix(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (starts_with(text, prefixes[i]))
			return prefixes[i];
	}
	return NULL;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);

	return length >= suffix_length && equals(text + length - suffix_length, suffix);
}

static inline const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
