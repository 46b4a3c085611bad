/* Prints "ready" and waits for the end of its input. Then it loads every LIBRARY, and runs SCRIPT
 * in the last.
 *
 * usage: late_host SCRIPT LIBRARY... */

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = NULL;

	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	for (int i = 2; i < argc; i++)
		library = dlopen(argv[i], RTLD_NOW | (i == argc - 1 ? RTLD_GLOBAL : RTLD_LOCAL));
	if (!library)
		return 1;

	int (*run)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");
	return run(3, (char *[]){ argv[0], argv[1], "0.4", NULL });
}
