#pragma once

/* A build is a file that holds V8: its version, and where it keeps things. The layout comes from
 * the file's v8dbg_* constants, and what those leave out from a table of the known versions. */

#include "bpf/v8/types.h"
#include "runtime/v8/prologue.h"

#define V8_MAX_BYTECODES 256
#define V8_OPERAND_SCALES 3
#define V8_MAX_OPERATIONS 64

/* What is read only in user space. Offsets are in bytes. */
struct v8_code_layout {
	int32_t code_type;
	int32_t bytecode_type;
	int32_t interpreter_data_type;
	int32_t baseline_kind; /* the optimising compilers' kinds follow it */

	int32_t shared_data;
	int32_t bytecode_start;
	int32_t bytecode_positions;
	int32_t stream_start; /* the size of the header that comes before machine code */
	bool has_streams;     /* without them, that header is the Code object itself */
	int32_t code_data;    /* deoptimisation data, or baseline code's bytecode */
	int32_t code_positions;
	int32_t code_flags;
	int32_t code_size;

	/* Indexes in deoptimisation data. */
	int32_t literals_index;
	int32_t shared_index;
	int32_t inlinings_index;
	bool wraps_shared;
	bool wipes_code;
	uint8_t position_flag_bits; /* below the code step of a position table's entry */

	int32_t frame_bytecode; /* from the frame pointer */
	int32_t frame_bytecode_offset;
	int32_t regexp_marker; /* the type of such a frame, as it is on the stack; 0 if it has none
				*/
	int32_t bytecode_register;
	int32_t bytecode_offset_register;

	uint32_t bytecode_count; /* 0 if their sizes are unknown */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MAX_BYTECODES];
	uint32_t operation_count; /* of translations; 0 if they cannot be read */
	uint32_t operand_counts[V8_MAX_OPERATIONS];
};

struct v8_build {
	char version[48];
	const char *obstacle; /* why it is not read, to follow its version; NULL if it is */
	struct v8_layout layout;
	struct v8_code_layout code;
	/* The built-in functions, which have no unwind tables. Both are 0 in a stripped file. */
	uint64_t builtins_start;
	uint64_t builtins_size;
	struct v8_prologue prologue;
};

/* NULL if the image holds no V8, and without memory. The caller frees it. */
struct v8_build *v8_build_detect(const struct image *image);
