#include "workshop.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "unit.h"

static void keep_warning(void *context, enum log_level level, const char *message)
{
	struct workshop *workshop = context;
	size_t used = strlen(workshop->warnings);

	if (level == LOG_LEVEL_WARNING)
		snprintf(workshop->warnings + used, sizeof(workshop->warnings) - used, "%s\n",
			 message);
}

int workshop_set_up(void **state)
{
	struct workshop *workshop = calloc(1, sizeof(*workshop));
	AUTO_FREE char *sources = realpath("tests/programs/naming", NULL);

	assert_non_null(sources);
	setenv("SOURCES", sources, 1);
	unsetenv("DEBUGINFOD_URLS");
	snprintf(workshop->path, sizeof(workshop->path), "/tmp/stacktap-test-XXXXXX");
	assert_non_null(mkdtemp(workshop->path));
	workshop->fd = open(workshop->path, O_PATH | O_CLOEXEC);
	workshop->access = (struct file_access){ workshop->fd, identity_of_stacktap };
	workshop->logger = (struct logger){ keep_warning, workshop };
	workshop->search = (struct debug_search){ .directories = workshop->debug_directories,
						  .logger = &workshop->logger };
	*state = workshop;
	return 0;
}

static void close_file(struct workshop *workshop)
{
	symbols_free(TAKE(workshop->symbols));
	image_free(TAKE(workshop->image));
}

int workshop_tear_down(void **state)
{
	struct workshop *workshop = *state;

	close_file(workshop);
	workshop_run(workshop, "rm -r %s", workshop->path);
	close(workshop->fd);
	free(workshop->output);
	free(workshop);
	return 0;
}

char *workshop_run(struct workshop *workshop, const char *format, ...)
{
	char command[8192];
	int length = snprintf(command, sizeof(command), "set -e; cd %s; ", workshop->path);
	size_t capacity = 0;
	va_list arguments;

	va_start(arguments, format);
	length += vsnprintf(command + length, sizeof(command) - length, format, arguments);
	va_end(arguments);
	assert_true(length < (int)sizeof(command));

	FILE *pipe = popen(command, "re"); // NOLINT(cert-env33-c): the commands are the tests' own
	assert_non_null(pipe);
	free(TAKE(workshop->output));
	if (getdelim(&workshop->output, &capacity, '\0', pipe) < 0)
		workshop->output[0] = '\0';
	if (pclose(pipe) != 0)
		fail_msg("failed: %s", command);
	return workshop->output;
}

void workshop_open(struct workshop *workshop, const char *path)
{
	close_file(workshop);
	workshop->warnings[0] = '\0';
	assert_ok(image_open(openat(workshop->fd, path + 1, O_RDONLY | O_CLOEXEC), path,
			     &workshop->image));
	workshop->symbols = symbols_new(workshop->image, &workshop->search);
	assert_non_null(workshop->symbols);
}

uint64_t workshop_address(struct workshop *workshop, const char *file, const char *symbol)
{
	const char *found = workshop_run(workshop, "nm %s | awk '$3 == \"%s\"'", file, symbol);

	if (!*found)
		fail_msg("%s has no %s", file, symbol);
	return strtoull(found, NULL, 16);
}

size_t workshop_lookup(struct workshop *workshop, uint64_t address,
		       struct native_name names[MAX_INLINE_DEPTH])
{
	return symbols_lookup(workshop->symbols, &workshop->access, address, names);
}

const char *workshop_name(struct workshop *workshop, uint64_t address)
{
	struct native_name names[MAX_INLINE_DEPTH];
	size_t count = workshop_lookup(workshop, address, names);

	return count ? names[count - 1].name : "";
}
