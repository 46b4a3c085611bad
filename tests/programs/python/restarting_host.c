/* Starts and finalises Python for each of many scripts that differ only in a number. Script N is
 * job_N.py, and calls witness_N. */

#include <Python.h>

int main(void)
{
	for (int number = 10; number < 25; number++) {
		char name[32];
		char source[128];

		snprintf(name, sizeof(name), "job_%d.py", number);
		snprintf(source, sizeof(source),
			 "def witness_%d():\n for _ in range(400000): pass\nwitness_%d()\n", number,
			 number);
		Py_NoSiteFlag = 1;
		Py_Initialize();

		PyObject *scope = PyModule_GetDict(PyImport_AddModule("__main__"));
		PyObject *code = Py_CompileString(source, name, Py_file_input);
		if (!code || !PyEval_EvalCode(code, scope, scope))
			return 1;
		Py_DECREF(code);
		Py_Finalize();
	}
	return 0;
}
