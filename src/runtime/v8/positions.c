#include "runtime/v8/positions.h"

#include "native/leb128.h"

#define IS_EXTERNAL 1 /* a line of V8's own source */
#define OFFSET_SHIFT 1
#define OFFSET_BITS 30
#define INLINING_BITS 16

struct v8_position v8_position_unpack(uint64_t packed)
{
	uint64_t offset = packed >> OFFSET_SHIFT & ((1U << OFFSET_BITS) - 1);
	uint64_t inlining = packed >> (OFFSET_SHIFT + OFFSET_BITS) & ((1U << INLINING_BITS) - 1);

	return (struct v8_position){ packed & IS_EXTERNAL ? -1 : (int32_t)offset - 1,
				     (int32_t)inlining - 1 };
}

bool v8_position_find(const struct v8_code_layout *layout, struct cursor table, int64_t offset,
		      struct v8_position *position)
{
	int64_t reached = V8_FUNCTION_ENTRY;
	uint64_t packed = 0;

	while (cursor_has_more(&table)) {
		reached += (uint32_t)cursor_uleb128(&table) >> layout->position_flag_bits;
		if (reached > offset)
			break;

		/* The lowest bit is the sign. */
		uint64_t step = cursor_uleb128(&table);
		packed += step & 1 ? ~(step >> 1) : step >> 1;
	}
	*position = v8_position_unpack(packed);
	return !table.failed;
}

/* The first two bytecodes are prefixes, which widen the operands of the next. */
static bool skip_bytecode(const struct v8_code_layout *layout, struct cursor *bytecode)
{
	size_t code = cursor_byte(bytecode);
	size_t scale = code < V8_OPERAND_SCALES - 1 ? code + 1 : 0;

	if (scale)
		code = cursor_byte(bytecode);
	if (code >= layout->bytecode_count)
		return false;

	size_t size = layout->bytecode_sizes[scale * layout->bytecode_count + code];
	return size && cursor_take(bytecode, size - 1);
}

bool v8_baseline_bytecode(const struct v8_code_layout *layout, struct cursor table,
			  struct cursor bytecode, uint64_t offset, int64_t *bytecode_offset)
{
	*bytecode_offset = V8_FUNCTION_ENTRY;
	for (uint64_t end = cursor_uleb128(&table); end <= offset && !table.failed;
	     end += cursor_uleb128(&table)) {
		*bytecode_offset = (int64_t)bytecode.position;
		if (!skip_bytecode(layout, &bytecode))
			return false;
	}
	return !table.failed;
}
