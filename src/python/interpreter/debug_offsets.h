#pragma once

/* Reading `_Py_DebugOffsets`, with which CPython describes its own structures from 3.13 on. */

#include "native/image.h"
#include "python/interpreter/version.h"

/* Each minor version inserts members and none has removed one, so this one list, in the order of
 * the structure and with the minor version that added each member, describes them all. */
/* clang-format off */
#define PYTHON_DEBUG_MEMBERS(X) \
	X(RUNTIME_SIZE, 13) X(RUNTIME_FINALIZING, 13) X(RUNTIME_INTERPRETERS_HEAD, 13) \
	\
	X(INTERPRETER_SIZE, 13) X(INTERPRETER_ID, 13) X(INTERPRETER_NEXT, 13) \
	X(INTERPRETER_THREADS_HEAD, 13) X(INTERPRETER_THREADS_MAIN, 14) X(INTERPRETER_GC, 13) \
	X(INTERPRETER_IMPORTS_MODULES, 13) X(INTERPRETER_SYSDICT, 13) X(INTERPRETER_BUILTINS, 13) \
	X(INTERPRETER_CEVAL_GIL, 13) X(INTERPRETER_GIL_RUNTIME_STATE, 13) \
	X(INTERPRETER_GIL_RUNTIME_STATE_ENABLED, 13) X(INTERPRETER_GIL_RUNTIME_STATE_LOCKED, 13) \
	X(INTERPRETER_GIL_RUNTIME_STATE_HOLDER, 13) X(INTERPRETER_CODE_OBJECT_GENERATION, 14) \
	X(INTERPRETER_TLBC_GENERATION, 14) \
	\
	X(THREAD_SIZE, 13) X(THREAD_PREV, 13) X(THREAD_NEXT, 13) X(THREAD_INTERP, 13) \
	X(THREAD_CURRENT_FRAME, 13) X(THREAD_BASE_FRAME, 15) X(THREAD_LAST_PROFILED_FRAME, 15) \
	X(THREAD_LAST_PROFILED_FRAME_SEQ, 15) X(THREAD_THREAD_ID, 13) \
	X(THREAD_NATIVE_THREAD_ID, 13) X(THREAD_DATASTACK_CHUNK, 13) X(THREAD_STATUS, 13) \
	X(THREAD_HOLDS_GIL, 15) X(THREAD_GIL_REQUESTED, 15) X(THREAD_CURRENT_EXCEPTION, 15) \
	X(THREAD_EXC_STATE, 15) \
	\
	X(ERR_STACKITEM_EXC_VALUE, 15) \
	\
	X(FRAME_SIZE, 13) X(FRAME_PREVIOUS, 13) X(FRAME_EXECUTABLE, 13) X(FRAME_INSTR_PTR, 13) \
	X(FRAME_LOCALSPLUS, 13) X(FRAME_OWNER, 13) X(FRAME_STACKPOINTER, 14) \
	X(FRAME_TLBC_INDEX, 14) \
	\
	X(CODE_SIZE, 13) X(CODE_FILENAME, 13) X(CODE_NAME, 13) X(CODE_QUALNAME, 13) \
	X(CODE_LINETABLE, 13) X(CODE_FIRSTLINENO, 13) X(CODE_ARGCOUNT, 13) \
	X(CODE_LOCALSPLUSNAMES, 13) X(CODE_LOCALSPLUSKINDS, 13) X(CODE_CO_CODE_ADAPTIVE, 13) \
	X(CODE_CO_TLBC, 14) \
	\
	X(OBJECT_SIZE, 13) X(OBJECT_OB_TYPE, 13) \
	X(TYPE_SIZE, 13) X(TYPE_TP_NAME, 13) X(TYPE_TP_REPR, 13) X(TYPE_TP_FLAGS, 13) \
	X(TYPE_TP_BASICSIZE, 15) X(TYPE_TP_DICTOFFSET, 15) \
	X(HEAP_TYPE_SIZE, 15) X(HEAP_TYPE_HT_CACHED_KEYS, 15) \
	X(TUPLE_SIZE, 13) X(TUPLE_OB_ITEM, 13) X(TUPLE_OB_SIZE, 13) \
	X(LIST_SIZE, 13) X(LIST_OB_ITEM, 13) X(LIST_OB_SIZE, 13) \
	X(SET_SIZE, 14) X(SET_USED, 14) X(SET_TABLE, 14) X(SET_MASK, 14) \
	X(DICT_SIZE, 13) X(DICT_MA_KEYS, 13) X(DICT_MA_VALUES, 13) \
	X(FLOAT_SIZE, 13) X(FLOAT_OB_FVAL, 13) \
	X(LONG_SIZE, 13) X(LONG_LV_TAG, 13) X(LONG_OB_DIGIT, 13) \
	X(BYTES_SIZE, 13) X(BYTES_OB_SIZE, 13) X(BYTES_OB_SVAL, 13) \
	X(UNICODE_SIZE, 13) X(UNICODE_STATE, 13) X(UNICODE_LENGTH, 13) \
	X(UNICODE_ASCIIOBJECT_SIZE, 13) X(UNICODE_COMPACTUNICODEOBJECT_SIZE, 15) \
	\
	X(GC_SIZE, 13) X(GC_COLLECTING, 13) X(GC_FRAME, 15) X(GC_GENERATION_STATS_SIZE, 15) \
	X(GC_GENERATION_STATS, 15) \
	X(GEN_SIZE, 14) X(GEN_GI_NAME, 14) X(GEN_GI_IFRAME, 14) X(GEN_GI_FRAME_STATE, 14) \
	X(LLIST_NEXT, 14) X(LLIST_PREV, 14) \
	\
	X(DEBUGGER_EVAL_BREAKER, 14) X(DEBUGGER_REMOTE_DEBUGGER_SUPPORT, 14) \
	X(DEBUGGER_REMOTE_DEBUGGING_ENABLED, 14) X(DEBUGGER_DEBUGGER_PENDING_CALL, 14) \
	X(DEBUGGER_DEBUGGER_SCRIPT_PATH, 14) X(DEBUGGER_DEBUGGER_SCRIPT_PATH_SIZE, 14)
/* clang-format on */

enum python_debug_member {
#define X(name, since) PY_DEBUG_##name,
	PYTHON_DEBUG_MEMBERS(X)
#undef X
	PY_DEBUG_COUNT
};

/* The values come from the target and are not trusted. A zeroed one has no member present. */
struct python_debug_offsets {
	uint32_t values[PY_DEBUG_COUNT];
	bool is_present[PY_DEBUG_COUNT];
};

/* What precedes the members, and is the same in every version. */
struct python_debug_header {
	char cookie[8];
	uint64_t hex_version;
	uint64_t is_free_threaded;
};

/* `runtime` is the file's address of `_PyRuntime`. False if it has no such header. */
bool python_debug_header_read(const struct image *image, uint64_t runtime,
			      struct python_debug_header *header);

/* False if the file is cut short or a value is absurd. */
bool python_debug_offsets_read(const struct image *image, uint64_t runtime,
			       const struct python_version *version,
			       struct python_debug_offsets *offsets);

static inline uint32_t python_debug_offset(const struct python_debug_offsets *offsets,
					   enum python_debug_member member, uint32_t if_absent)
{
	return offsets->is_present[member] ? offsets->values[member] : if_absent;
}
