/* Pushes a frame as a function that Nuitka has compiled does: without the evaluator, in an object
 * of a type of its own, and with a line but no position in the bytecode. */

#include <patchlevel.h>

#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

struct own_frame {
	PyFrameObject object;
#if PY_MINOR_VERSION >= 11
	_PyInterpreterFrame frame;
#endif
	PyObject *leftovers[4];
};

static PyTypeObject own_frame_type;

static void **innermost_of(PyThreadState *thread)
{
#if PY_MINOR_VERSION >= 13
	return (void **)&thread->current_frame;
#elif PY_MINOR_VERSION >= 11
	return (void **)&thread->cframe->current_frame;
#else
	return (void **)&thread->frame;
#endif
}

/* Gives what the thread is to point to. */
static void *fill_in(struct own_frame *own, PyCodeObject *code, void *caller)
{
#if PY_MINOR_VERSION >= 11
	own->object.f_frame = &own->frame;
	own->frame.frame_obj = &own->object;
	own->frame.owner = FRAME_OWNED_BY_GENERATOR;
	own->frame.previous = caller;
	memcpy(&own->frame.localsplus[0], &code, sizeof(code));
#if PY_MINOR_VERSION >= 13
	memcpy(&own->frame.f_executable, &code, sizeof(code));
	own->frame.instr_ptr = (void *)code->co_code_adaptive;
#else
	own->frame.f_code = code;
	own->frame.prev_instr = (void *)code->co_code_adaptive;
#endif
	return &own->frame;
#else
	own->object.f_localsplus[0] = (PyObject *)code;
	own->object.f_code = code;
	own->object.f_lasti = -1;
	own->object.f_back = caller;
	return &own->object;
#endif
}

void run_compiled(PyCodeObject *code, int line, PyObject *callee)
{
	void **innermost = innermost_of(PyThreadState_Get());
	void *caller = *innermost;
	struct own_frame *own = calloc(1, sizeof(*own));

	((PyObject *)own)->ob_type = &own_frame_type;
	own->object.f_lineno = line;
	*innermost = fill_in(own, code, caller);
	Py_DecRef(PyObject_CallObject(callee, NULL));
	*innermost = caller;
	free(own);
}
