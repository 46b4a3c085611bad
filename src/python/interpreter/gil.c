#include "python/interpreter/gil.h"

/* Two mutexes, two condition variables and a few words. */
#define GIL_BYTES_BUT_MUTEXES 144
/* A semaphore, or in some builds a mutex with a condition variable. */
#define OLD_LOCK_BYTES 32

#define INTERPRETER_GIL_3_12 384

/* From 3.7 to 3.11 the GIL ends one word before the runtime's pointer to the holder. */
#define HEAD_TO_HOLDER_BYTES_BUT_MUTEXES 128

static uint32_t gil_pointer_offset(const struct python_runtime *runtime)
{
	return (uint32_t)python_debug_offset(&runtime->debug, PY_DEBUG_INTERPRETER_CEVAL_GIL,
					     INTERPRETER_GIL_3_12);
}

static uint64_t gil_of(const struct python_runtime *runtime, const struct memory *memory,
		       uint64_t interpreter)
{
	return memory_word(memory, interpreter + gil_pointer_offset(runtime));
}

struct gil_place python_gil_place(const struct python_runtime *runtime)
{
	/* The switch interval comes before the head, and `enabled` before that. */
	uint32_t head_offset = (runtime->version.is_free_threaded ? 2 : 1) * sizeof(uint64_t);

	if (python_is_at_least(&runtime->version, 3, 12))
		return (struct gil_place){ 0, gil_pointer_offset(runtime), head_offset };
	if (!python_is_at_least(&runtime->version, 3, 7) || !runtime->interpreter.gil_holder)
		return (struct gil_place){ 0 };
	return (struct gil_place){ .address = runtime->interpreter.gil_holder -
					      HEAD_TO_HOLDER_BYTES_BUT_MUTEXES -
					      2ULL * runtime->mutex_bytes };
}

bool python_gil_is_enabled(const struct python_runtime *runtime, const struct memory *memory)
{
	if (!runtime->version.is_free_threaded)
		return true;

	/* `enabled` is the first member. */
	uint64_t gil =
		gil_of(runtime, memory, memory_word(memory, runtime->interpreter.interpreters));
	return (uint32_t)memory_word(memory, gil) != 0;
}

bool python_gil_owns_futex(const struct python_runtime *runtime, const struct memory *memory,
			   uint64_t thread_state, uint64_t address)
{
	const struct py_interpreter *interpreter = &runtime->interpreter;
	const struct image_symbol *variables = &runtime->gil_variables;

	if (runtime->version.major == 2)
		return address - memory_word(memory, variables->address) < OLD_LOCK_BYTES;
	if (!python_is_at_least(&runtime->version, 3, 7))
		return thread_state && address - variables->address < variables->size;

	/* All other locks that the runtime has wait on the heap or on the stack. */
	if (address - interpreter->runtime_start < interpreter->runtime_size)
		return true;
	if (!thread_state || !python_is_at_least(&runtime->version, 3, 12))
		return false;

	/* A sub-interpreter may have a GIL of its own. */
	uint64_t own = memory_word(memory, thread_state + interpreter->layout.thread_interpreter);
	return address - gil_of(runtime, memory, own) <
	       GIL_BYTES_BUT_MUTEXES + 2ULL * runtime->mutex_bytes;
}
