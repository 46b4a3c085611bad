/* Names the addresses of a file, with no process:
 *
 *     name_probe FILE < ADDRESSES
 *
 * For each address, in hex, it prints a line of JSON: its frames, innermost first. */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "native/symbols/symbols.h"
#include "python/interpreter/plumbing.h"

static void print_frames(const struct native_name *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		printf("%s{\"name\": \"%s\", \"symbol\": \"%s\", \"file\": \"%s\", \"line\": %u, "
		       "\"is_plumbing\": %s}",
		       i ? ", " : "", names[i].name, names[i].system_name ?: names[i].name,
		       names[i].file ?: "", names[i].line,
		       python_is_plumbing(names[i].name) ? "true" : "false");
}

int main(int count, char **arguments)
{
	const struct debug_search search = { 0 };
	const struct file_access access = { open("/", O_PATH), identity_of_stacktap };
	struct image *image;
	char line[32];

	if (count != 2 || image_open(open(arguments[1], O_RDONLY), arguments[1], &image))
		return 2;

	struct symbols *symbols = symbols_new(image, &search);
	while (symbols && fgets(line, sizeof(line), stdin)) {
		struct native_name names[MAX_INLINE_DEPTH];

		printf("[");
		print_frames(names,
			     symbols_lookup(symbols, &access, strtoull(line, NULL, 16), names));
		printf("]\n");
	}
	symbols_free(symbols);
	image_free(image);
	return 0;
}
