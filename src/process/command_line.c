#include "process/command_line.h"

#include "base/file.h"
#include "process/remains.h"

static char *copy_words(const word_block *words, size_t *size)
{
	char *copy = words->count ? calloc(1, words->count + 1) : NULL;

	*size = copy ? words->count : 0;
	return copy ? memcpy(copy, words->items, words->count) : NULL;
}

char *process_read_arguments(const struct memory *memory, size_t *size)
{
	return memory->remains ? copy_words(&memory->remains->arguments, size)
			       : read_kernel_file(size, "/proc/%d/cmdline", memory->tid);
}

char *process_read_environment(const struct memory *memory, size_t *size)
{
	return memory->remains ? copy_words(&memory->remains->environment, size)
			       : read_kernel_file(size, "/proc/%d/environ", memory->tid);
}

static char *read_words(const struct memory *memory, char padding)
{
	size_t size = 0;
	char *line = process_read_arguments(memory, &size);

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
	struct memory memory = memory_of(tid);

	return read_words(&memory, '\0');
}

char *command_line_read_trimmed(const struct memory *memory)
{
	return read_words(memory, ' ');
}
