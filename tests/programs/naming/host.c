/* For each line of input: loads that library, prints the address of its run(), calls that until
 * SIGUSR1 arrives, and unloads it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

static volatile int stop;

static void on_signal(int number)
{
	stop = number;
}

int main(void)
{
	char path[4096];

	signal(SIGUSR1, on_signal);
	setlinebuf(stdout);
	puts("ready");
	while (scanf("%4095s", path) == 1) {
		void *library = dlopen(path, RTLD_NOW);

		if (!library)
			return 1;

		void (*run)(const volatile int *) = dlsym(library, "run");
		stop = 0;
		printf("%p\n", (void *)run);
		run(&stop);
		dlclose(library);
	}
	return 0;
}
