/* Prints the walker's layout as an interpreter's own headers have it. What is not printed is 0. */

#include <patchlevel.h>

#define AT_LEAST(minor) (PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION >= (minor))

#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if AT_LEAST(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif AT_LEAST(8)
#include <internal/pycore_pystate.h>
#elif AT_LEAST(7)
#include <internal/pystate.h>
#endif
#if AT_LEAST(14)
#include <internal/pycore_interpframe_structs.h>
#endif
#if AT_LEAST(11)
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf(#name "=%zu\n", (size_t)(value))
#define MEMBER(name, type, member) SHOW(name, offsetof(type, member))

/* The number of the lowest bit that setting a member changes. */
#define BIT(type, member)                                            \
	({                                                           \
		static type object;                                  \
		size_t bit = 0;                                      \
		object.member = 1;                                   \
		while (!(((char *)&object)[bit / 8] >> bit % 8 & 1)) \
			bit++;                                       \
		bit;                                                 \
	})

static void show_runtime(void)
{
#if AT_LEAST(7)
	MEMBER(runtime_interpreters, _PyRuntimeState, interpreters.head);
#endif
#if AT_LEAST(7) && !AT_LEAST(12)
	MEMBER(runtime_gil_holder, _PyRuntimeState, gilstate.tstate_current);
	MEMBER(runtime_thread_key, _PyRuntimeState, gilstate.autoTSSkey);
#elif AT_LEAST(12) && !AT_LEAST(15)
	MEMBER(runtime_thread_key, _PyRuntimeState, autoTSSkey);
#endif
#if AT_LEAST(9)
	MEMBER(interpreter_collecting, PyInterpreterState, gc.collecting);
#elif AT_LEAST(7)
	MEMBER(runtime_collecting, _PyRuntimeState, gc.collecting);
#endif
#if AT_LEAST(13)
	MEMBER(interpreter_code_counter, PyInterpreterState, func_state.next_version);
#endif
	MEMBER(interpreter_next, PyInterpreterState, next);
#if AT_LEAST(11)
	MEMBER(interpreter_threads, PyInterpreterState, threads.head);
#else
	MEMBER(interpreter_threads, PyInterpreterState, tstate_head);
#endif
}

static void show_thread(void)
{
	MEMBER(thread_next, PyThreadState, next);
	MEMBER(thread_interpreter, PyThreadState, interp);
	MEMBER(thread_id, PyThreadState, thread_id);
#if AT_LEAST(13)
	MEMBER(thread_frame, PyThreadState, current_frame);
#elif AT_LEAST(11)
	MEMBER(thread_frame, PyThreadState, cframe);
	MEMBER(cframe_frame, _PyCFrame, current_frame);
	MEMBER(cframe_previous, _PyCFrame, previous);
#else
	MEMBER(thread_frame, PyThreadState, frame);
#endif
#if AT_LEAST(12)
	MEMBER(thread_status, PyThreadState, _status);
	if (BIT(PyThreadState, _status.bound_gilstate) != 8 * offsetof(PyThreadState, _status) + 3)
		abort();
#endif
#if AT_LEAST(14)
	MEMBER(thread_gil, PyThreadState, holds_gil);
	SHOW(thread_gil_mask, 0xff);
#elif AT_LEAST(13)
	SHOW(thread_gil, BIT(PyThreadState, _status.holds_gil) / 8);
	SHOW(thread_gil_mask, 1 << BIT(PyThreadState, _status.holds_gil) % 8);
#elif AT_LEAST(12)
	SHOW(thread_gil, BIT(PyThreadState, _status.active) / 8);
	SHOW(thread_gil_mask, 1 << BIT(PyThreadState, _status.active) % 8);
#endif
}

static void show_frame(void)
{
	MEMBER(frame_object_line, PyFrameObject, f_lineno);
#if AT_LEAST(11)
	SHOW(generator_resumer,
	     offsetof(PyGenObject, gi_iframe) - offsetof(PyGenObject, gi_exc_state.previous_item));
#elif AT_LEAST(9)
	MEMBER(frame_generator, PyFrameObject, f_gen);
	MEMBER(generator_resumer, PyGenObject, gi_exc_state.previous_item);
#endif
#if AT_LEAST(11)
	MEMBER(frame_object, _PyInterpreterFrame, frame_obj);
	MEMBER(frame_previous, _PyInterpreterFrame, previous);
	MEMBER(frame_owner, _PyInterpreterFrame, owner);
#else
	MEMBER(frame_previous, PyFrameObject, f_back);
	MEMBER(frame_code, PyFrameObject, f_code);
	MEMBER(frame_position, PyFrameObject, f_lasti);
#endif
#if AT_LEAST(13)
	MEMBER(frame_code, _PyInterpreterFrame, f_executable);
	MEMBER(frame_position, _PyInterpreterFrame, instr_ptr);
#elif AT_LEAST(11)
	MEMBER(frame_code, _PyInterpreterFrame, f_code);
	MEMBER(frame_position, _PyInterpreterFrame, prev_instr);
#endif
#if AT_LEAST(11) && !AT_LEAST(12)
	MEMBER(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if AT_LEAST(14) && defined(Py_GIL_DISABLED)
	MEMBER(frame_bytecode_index, _PyInterpreterFrame, tlbc_index);
	MEMBER(code_bytecode_copies, PyCodeObject, co_tlbc);
#endif
}

static void show_code(void)
{
	MEMBER(code_file, PyCodeObject, co_filename);
	MEMBER(code_name, PyCodeObject, co_name);
	MEMBER(code_first_line, PyCodeObject, co_firstlineno);
#if AT_LEAST(10)
	MEMBER(code_lines, PyCodeObject, co_linetable);
#else
	MEMBER(code_lines, PyCodeObject, co_lnotab);
#endif
#if AT_LEAST(11)
	MEMBER(code_qualname, PyCodeObject, co_qualname);
	MEMBER(code_first_traceable, PyCodeObject, _co_firsttraceable);
	MEMBER(code_bytecode, PyCodeObject, co_code_adaptive);
#else
	MEMBER(code_qualname, PyCodeObject, co_name);
#endif
#if AT_LEAST(12)
	MEMBER(code_version, PyCodeObject, co_version);
#endif
}

static void show_objects(void)
{
	MEMBER(object_type, PyObject, ob_type);
	MEMBER(object_length, PyVarObject, ob_size);
	MEMBER(bytes_data, PyBytesObject, ob_sval);
#if AT_LEAST(0)
	MEMBER(str_state, PyASCIIObject, state);
	SHOW(str_kind_shift, BIT(PyASCIIObject, state.kind) - 8 * offsetof(PyASCIIObject, state));
	SHOW(str_ascii_data, sizeof(PyASCIIObject));
	SHOW(str_wide_data, sizeof(PyCompactUnicodeObject));
	if (BIT(PyASCIIObject, state.compact) != BIT(PyASCIIObject, state.kind) + 3 ||
	    BIT(PyASCIIObject, state.ascii) != BIT(PyASCIIObject, state.kind) + 4)
		abort();
#endif
}

int main(void)
{
	show_runtime();
	show_thread();
	show_frame();
	show_code();
	show_objects();
	return 0;
}
