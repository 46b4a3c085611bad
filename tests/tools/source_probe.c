/* usage: source_probe MAJOR MINOR
 *
 * Reads lines of "PATH<tab>NAME<tab>FIRST LINE<tab>LINE TABLE IN HEX", each for a code object, and
 * prints the first three fields of those that do not fit the text of their file. */
#include <stdio.h>

#include "base/file.h"
#include "python/frames/source_check.h"

static void load(struct source_text *text, const char *path)
{
	AUTO_CLOSE int fd = open_regular(path);
	size_t size;
	char *bytes = read_all(fd, SIZE_MAX, &size);

	source_text_clear(text);
	if (bytes)
		source_text_adopt(text, bytes, size);
}

/* In place. Gives the number of bytes. */
static size_t decode_hex(char *text)
{
	size_t size = strlen(text) / 2;

	for (size_t i = 0; i < size; i++)
		text[i] = (char)strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	return size;
}

int main(int count, char **arguments)
{
	if (count != 3)
		return 2;

	struct python_version version = { .major = (uint8_t)strtoul(arguments[1], NULL, 10),
					  .minor = (uint8_t)strtoul(arguments[2], NULL, 10) };
	struct source_text text = { 0 };
	char loaded[4096] = "";
	AUTO_FREE char *line = NULL;

	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		char *rest = line;
		const char *path = strsep(&rest, "\t");
		const char *name = strsep(&rest, "\t");
		const char *first_line = strsep(&rest, "\t");

		if (!rest)
			break;
		if (!equals(path, loaded))
			load(&text, path);
		snprintf(loaded, sizeof(loaded), "%s", path);

		struct python_line_table table = { .bytes = (uint8_t *)rest,
						   .size = decode_hex(rest),
						   .first_line = (uint32_t)strtoul(first_line, NULL,
										   10) };
		if (!source_text_fits(&text, &version, name, &table))
			printf("%s\t%s\t%s\n", path, name, first_line);
	}
	source_text_clear(&text);
	return 0;
}
