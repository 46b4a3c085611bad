#pragma once

/* Recall spares the Python walker the read of a frame's code object, which is most of its cost.
 *
 * From 3.12 the interpreter numbers the code objects that it makes. While that counter stands
 * still, an address that holds live code holds the same code as before. What was learnt is kept by
 * the address of the frame, so a stack's entries lie side by side, as its frames do. */

#include "bpf/python/code.h"

#define PY_CODE_UNIT_BYTES 2
#define PY_SMALLEST_FRAME_BYTES 64

/* Sets `walk->epoch`, which is 0 if nothing may be recalled. */
PY_INLINE void py_read_epoch(struct py_walk *walk, __u64 interpreter)
{
	const struct py_interpreter *known = &walk->interpreter;
	__u64 counter = known->interpreter_code_counter
				? interpreter + known->interpreter_code_counter
				: known->code_counter;

	walk->next_version =
		walk->trusts_versions && counter ? (__u32)py_read_word(walk, counter) : 0;
	walk->epoch =
		walk->next_version
			? py_mix(py_mix(walk->space, known->salt << 32), walk->next_version) | 1
			: 0;
}

PY_INLINE struct py_known_code *py_known_slot(struct py_walk *walk)
{
	__u64 slot = walk->epoch ? walk->frame / PY_SMALLEST_FRAME_BYTES : 0;

	PY_PIN(slot);
	return &walk->known_codes[slot % PY_KNOWN_CODES];
}

PY_INLINE __u64 py_known_tag(const struct py_walk *walk, __u64 address, __u32 copy)
{
	return walk->epoch * (2 * (__u64)copy + 1) ^ address;
}

PY_INLINE bool py_load_code(struct py_walk *walk, __u64 address)
{
	const struct py_layout *layout = &walk->interpreter.layout;

	if (address && address == walk->code_address)
		return true;
	walk->code_address = 0;
	if (!py_read(walk, walk->code_bytes, layout->code_size, address) ||
	    py_u64(walk->code_bytes, layout->object_type) != walk->interpreter.code_type)
		return false;
	walk->code_address = address;
	py_identify_code(PY_HANDLE(walk));
	return true;
}

/* Fills the slot of the frame that is being visited. False if there is no code at `address`. */
PY_FUNCTION int py_learn_code(py_handle handle, __u64 address, __u32 copy)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk || !py_load_code(walk, address))
		return false;

	const struct py_layout *layout = &walk->interpreter.layout;
	struct py_known_code *code = py_known_slot(walk);
	__u64 units = py_u64(walk->code_bytes, layout->object_length);

	/* A number from the future would show that the counter is not what it was taken for. */
	bool may_recall = walk->code.id &&
			  py_u32(walk->code_bytes, layout->code_version) < walk->next_version;

	code->tag = may_recall ? py_known_tag(walk, address, copy) : 0;
	code->id = walk->code.id;
	code->size = units >> 30 ? 0 : (__u32)units * PY_CODE_UNIT_BYTES;
	code->first_traceable =
		py_u32(walk->code_bytes, layout->code_first_traceable) * PY_CODE_UNIT_BYTES;
	code->bytecode = address + layout->code_bytecode;
	/* Without a GIL each thread runs a copy of its own; a count precedes their list. */
	if (copy)
		code->bytecode =
			py_read_word(walk, py_u64(walk->code_bytes, layout->code_bytecode_copies) +
						   (1 + (__u64)copy) * sizeof(__u64));
	return true;
}

/* What is known of the code at `address`, which the frame being visited runs. NULL if it is none.
 */
PY_INLINE struct py_known_code *py_recall_code(struct py_walk *walk, __u64 address, __u32 copy)
{
	struct py_known_code *code = py_known_slot(walk);

	if (walk->epoch && code->tag && code->tag == py_known_tag(walk, address, copy))
		return code;
	return py_learn_code(PY_HANDLE(walk), address, copy) ? code : 0;
}
