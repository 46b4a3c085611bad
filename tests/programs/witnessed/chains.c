/* The native links of the call chains in chains.py. Each stays on the stack while its callee runs.
 * The few functions of CPython are declared here, so that one build serves every version. */
#include <signal.h>
#include <stdlib.h>

typedef struct object object;

object *PyObject_CallObject(object *callable, object *arguments);
object *PyObject_CallMethod(object *self, const char *name, const char *format, ...);
object *PyIter_Next(object *iterator);
void Py_DecRef(object *self);

#define LINK __attribute__((noipa, optimize("no-optimize-sibling-calls")))

/* If it is not 0, c_leaf() raises it. */
int leaf_signal;

static object *comparison;

LINK void c_leaf(void)
{
	for (volatile int i = 0; i < 300; i++)
		continue;
	if (leaf_signal)
		raise(leaf_signal);
}

LINK void c_inner(object *callable)
{
	Py_DecRef(PyObject_CallObject(callable, NULL));
}

LINK void c_outer(object *callable)
{
	c_inner(callable);
}

static LINK int c_compare(const void *left, const void *right)
{
	Py_DecRef(PyObject_CallObject(comparison, NULL));
	return *(const int *)left - *(const int *)right;
}

LINK void c_sort(object *callable)
{
	int numbers[] = { 2, 1 };

	comparison = callable;
	qsort(numbers, 2, sizeof(*numbers), c_compare);
}

LINK void c_next(object *iterator)
{
	Py_DecRef(PyIter_Next(iterator));
}

LINK void c_throw(object *generator, object *exception)
{
	Py_DecRef(PyObject_CallMethod(generator, "throw", "O", exception));
}

LINK void c_close(object *generator)
{
	Py_DecRef(PyObject_CallMethod(generator, "close", NULL));
}
