#include "process/command_line.h"

#include "base/file.h"

static char *read_words(pid_t tid, char padding)
{
	size_t size = 0;
	char *line = read_kernel_file(&size, "/proc/%d/cmdline", tid);

	while (size && (!line[size - 1] || line[size - 1] == padding))
		line[--size] = '\0';
	for (size_t i = 0; i < size; i++)
		line[i] = (char)(line[i] ?: ' ');
	if (!size)
		free(TAKE(line));
	return line;
}

char *command_line_read(pid_t tid)
{
	return read_words(tid, '\0');
}

char *command_line_read_trimmed(pid_t tid)
{
	return read_words(tid, ' ');
}
