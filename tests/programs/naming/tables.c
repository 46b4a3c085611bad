/* An extension with each kind of table that names a function. A comment after a function gives the
 * name that it must have once it is stripped, or "none". It is never run. */

#include <Python.h>

static volatile int effect;

#define FUNCTION(name)                                             \
	static PyObject *name(PyObject *self, PyObject *arguments) \
	{                                                          \
		effect = __LINE__;                                 \
		return arguments ? arguments : self;               \
	}

FUNCTION(compress)      /* tables.compress */
FUNCTION(cold)          /* tables.cold */
FUNCTION(two_names)     /* none */
FUNCTION(two_owners)    /* none */
FUNCTION(also_callback) /* none */
FUNCTION(sort)          /* tables.Static.sort */
FUNCTION(subscript)     /* tables.Static.__getitem__ */
FUNCTION(call)          /* tables.Static.__call__ */
FUNCTION(get_size)      /* tables.Static.size.__get__ */
FUNCTION(set_size)      /* tables.Static.size.__set__ */
FUNCTION(get_field)     /* none */
FUNCTION(execute)       /* tables.Spec.execute */
FUNCTION(add)           /* tables.Spec.__add__ */
FUNCTION(release)       /* tables.Spec.tp_dealloc */
FUNCTION(lone)          /* by_code_alone */
FUNCTION(sql_abs)       /* none */
FUNCTION(sql_between)   /* none */
FUNCTION(bad_text)      /* none */

/* Its relocation refers to a symbol, which is found in this file. */
PyObject *exported(PyObject *self, PyObject *arguments);
PyObject *exported(PyObject *self, PyObject *arguments) /* exported */
{
	effect = __LINE__;
	return arguments ? self : NULL;
}

static __attribute__((noinline)) PyObject *work(PyObject *self, PyObject *other) /* none */
{
	effect = __LINE__;
	return other ? NULL : self;
}

static PyObject *tail_call(PyObject *self, PyObject *arguments) /* tables.tail_call */
{
	return work(arguments, self);
}

/* A linker that merges these two leaves one function with two names. */
static PyObject *twin_a(PyObject *self, PyObject *arguments) /* tables.twin_a */
{
	effect = 0;
	return self ? arguments : NULL;
}

static PyObject *twin_b(PyObject *self, PyObject *arguments) /* tables.twin_b */
{
	effect = 0;
	return self ? arguments : NULL;
}

static PyMethodDef functions[] = {
	{ "foreign", PyObject_GetItem, METH_O, NULL },
	{ "public", exported, METH_O, NULL },
	{ "compress", compress, METH_VARARGS, "Make it smaller." },
	{ "cold", cold, METH_O, NULL },
	{ "name", two_names, METH_O, NULL },
	{ "alias", two_names, METH_O, NULL },
	{ "callback", also_callback, METH_O, NULL },
	{ "tail_call", tail_call, METH_O, NULL },
	{ "twin_a", twin_a, METH_O, NULL },
	{ "twin_b", twin_b, METH_O, NULL },
	{ 0 },
};

static PyModuleDef module = { PyModuleDef_HEAD_INIT, .m_name = "tables", .m_methods = functions };

static PyMethodDef static_methods[] = {
	{ "sort", sort, METH_NOARGS, NULL },
	{ "copy", two_owners, METH_NOARGS, NULL },
	{ "__getitem__", subscript, METH_O | METH_COEXIST, NULL },
	{ 0 },
};

static PyGetSetDef getsets[] = {
	{ "size", (void *)get_size, (void *)set_size, NULL, NULL },
	{ "first", (void *)get_field, NULL, NULL, (void *)1 },
	{ "second", (void *)get_field, NULL, NULL, (void *)2 },
	{ 0 },
};

static PyTypeObject static_type = {
	PyVarObject_HEAD_INIT(&PyType_Type, 0).tp_name = "tables.Static",
	.tp_basicsize = sizeof(PyObject),
	.tp_as_mapping = &(PyMappingMethods){ .mp_subscript = subscript },
	.tp_call = (void *)call,
	.tp_getattro = PyObject_GenericGetAttr,
	.tp_methods = static_methods,
	.tp_getset = getsets,
};

static PyMethodDef spec_methods[] = {
	{ "execute", execute, METH_FASTCALL, NULL },
	{ "copy", two_owners, METH_NOARGS, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_methods, spec_methods }, { Py_nb_add, add }, { Py_tp_dealloc, release }, { 0 }
};
static PyType_Spec spec = { "tables.Spec", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots };

static PyMethodDef lone_methods[] = { { 0 }, { "by_code_alone", lone, METH_O, NULL }, { 0 } };
static PyMethodDef bad_methods[] = { { 0 }, { "\033[2J", bad_text, METH_O, NULL }, { 0 } };

static struct {
	const char *name;
	PyCFunction function;
	long argument_count;
	void *context;
} other_library[] = { { "abs", sql_abs, 1, NULL }, { "between", sql_between, 5, NULL } };

static PyCFunction callbacks[] = { also_callback };

PyMODINIT_FUNC PyInit_tables(void)
{
	PyType_Ready(&static_type);
	PyType_FromSpec(&spec);
	PyErr_Format(NULL, "%p %p %p %p", lone_methods, bad_methods, other_library, callbacks);
	return PyModule_Create(&module);
}

int main(void)
{
	return !PyInit_tables();
}
