/* Runs Python beside a thread that has a thread state, but only ever runs C. Using the
 * interpreter's variables makes the linker copy them into this program. */

#include <Python.h>
#include <pthread.h>

extern char _PyRuntime[];

static void *volatile used;

static void *busy_in_c(void *interpreter)
{
	PyThreadState_New(interpreter);
	for (;;)
		used = NULL;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	used = &PyCode_Type;
	used = _PyRuntime;
	Py_Initialize();
	if (argc != 2 || pthread_create(&thread, NULL, busy_in_c, PyInterpreterState_Get()))
		return 1;
	return PyRun_SimpleString(argv[1]);
}
