#include "python/interpreter/plumbing.h"

#include <fnmatch.h>

#include "native/symbols/symbol_name.h"

#define MAX_NAME_BYTES 96

/* Shell patterns, for a name without its leading underscores. */
/* clang-format off */
static const char *const plumbing[] = {
	/* The evaluator. */
	"PyEval_Eval*", "PyEval_Vector*", "PyEval_Call*", "PyEval_Frame*", "PyEvalFrame*",
	"TAIL_CALL_*", "PyJIT_Entry", "PyJIT", "PyTier2Interpreter", "py_trampoline_evaluator",
	"Py_trampoline_func_start", "Py_HandlePending", "eval_frame_handle_pending", "Py_RunGC",
	/* Calls. */
	"*[vV]ector[cC]all*", "*_FastCall*", "PyObject_Call*", "PyObject_MakeTpCall",
	"PyCFunction_Call", "PyMethodDef_RawFastCall*", "Py_Call*_StackRef*", "Py_BuiltinCall*",
	"PyCall*_StackRef*", "call_function", "call_function_tail", "callmethod", "call_method",
	"call_maybe", "call_unbound", "call_unbound_noarg", "call_attribute", "do_call",
	"do_call_core", "ext_do_call", "fast_function", "function_call", "function_code_fastcall",
	"cfunction_call", "cfunction_call_varargs", "object_vacall", "method_call",
	"instancemethod_call", "instance_call", "PyInstance_New", "methoddescr_call",
	"classmethoddescr_call", "wrapper_call", "wrapperdescr_call", "wrapperdescr_raw_call",
	"wrap_call", "wrap_init", "tp_new_wrapper", "type_call", "partial_call", "partial_fastcall",
	"trace_call_function",
	/* From an operator or an attribute to the method that implements it. */
	"slot_tp_*", "slot_nb_*", "slot_sq_*", "slot_mp_*", "slot_am_*", "Py_slot_tp_*",
	"property_descr_get", "property_descr_set",
	/* Resuming generators and coroutines. */
	"gen_send", "gen_send_ex", "gen_send_ex2", "gen_iternext", "gen_throw", "PyGen_Send",
	"PyGen_am_send", "PyIter_Send", "coro_wrapper_iternext", "coro_wrapper_send",
	"async_gen_asend_send", "async_gen_asend_iternext", "context_run", "PyContext_run",
	/* Running a program, a module or a thread. */
	"Py_Main", "Py_BytesMain", "Py_UnixMain", "Py_RunMain", "pymain_*", "PyRun_*", "pyrun_*",
	"run_mod", "run_eval_code_obj", "run_file", "run_command", "run_pyc_file", "RunModule",
	"builtin_exec", "builtin_exec_impl", "builtin_eval", "builtin_eval_impl", "exec_statement",
	"builtin___build_class__", "thread_run", "t_bootstrap", "pythread_wrapper",
	/* The same functions, as the method tables of a stripped interpreter name them. */
	"builtins.exec", "builtins.eval", "builtins.__build_class__", "new__", "type.__call__",
	"function.__call__", "builtin_function_or_method.__call__", "method.__call__",
	"instancemethod.__call__", "instance.__call__", "method-wrapper.__call__",
	"*_descriptor.__call__", "functools.partial.__call__", "property.__get__",
	"property.tp_descr_set", "generator.__next__", "generator.next", "generator.send",
	"generator.throw", "coroutine_wrapper.__next__", "coroutine_wrapper.send",
	"async_generator_asend.__next__", "async_generator_asend.send", "Context.run",
	"contextvars.Context.run", "eval",
};

static const char *const operations[] = {
	/* The C API, and the slots of types. */
	"Py*", "*_dealloc*", "*_finalize", "*_traverse", "*_richcompare", "*_hash",
	"*_subscript", "*_ass_*", "*_item", "*_contains", "*_concat", "*_repeat", "*_length", "*_bool",
	"*_getattro", "*_setattro", "*_descr_*", "*_iter", "*iter_next*", "*_iternext*", "*_alloc",
	"object_*", "type_*", "super_*", "getset_*", "member_*", "func_*", "frame_*", "wrap_*",
	"*.tp_*",
	/* Arithmetic. */
	"long_*", "float_*", "complex_*", "x_*", "k_*", "l_*", "binary_*", "ternary_*", "do_richcompare",
	"compactlong*", "fast_*", "maybe_small_long", "medium_from_stwodigits", "get_small_int",
	/* Memory, and what the evaluator does between calls. */
	"*malloc*", "*_free", "free_*", "new_*", "gc_*", "*_gil", "lookdict*", "insertdict", "dictresize",
	"*keys_lookup*", "find_name_in_mro", "list_resize", "tuple_alloc", "unpack_iterable",
	"initialize_locals", "clear_*_frame", "specialize_*", "make_gen", "tls_get_addr",
};
/* clang-format on */

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
	char stem[MAX_NAME_BYTES];

	name += strspn(name, "_");

	size_t length = symbol_name_stem(name);
	if (length >= sizeof(stem))
		return false;
	memcpy(stem, name, length);
	stem[length] = '\0';
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(patterns[i], stem, 0) == 0)
			return true;
	}
	return false;
}

bool python_is_plumbing(const char *name)
{
	return matches_any(name, plumbing, ARRAY_SIZE(plumbing));
}

bool python_is_operation(const char *name)
{
	const char *dot = strrchr(name, '.');

	/* A name from a method table is that of a call, unless it is of a type's slot. */
	if (dot && !name[symbol_name_stem(name)])
		return ends_with(dot, "__") || starts_with(dot, ".tp_");
	return !starts_with(name, "builtin_") &&
	       matches_any(name, operations, ARRAY_SIZE(operations));
}
