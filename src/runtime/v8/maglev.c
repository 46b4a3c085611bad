#include "runtime/v8/maglev.h"

#include "native/leb128.h"

/* The first operations are the interpreter's frames, and then those of built-in functions. */
#define INTERPRETED_OPERATIONS 2
#define JAVASCRIPT_OPERATIONS 4
#define MAX_OPERANDS 6
#define MAX_STEPS (1 << 20)

struct safepoint_format {
	size_t count;
	size_t pc_bytes;
	size_t exit_bytes; /* 0 if there are no exits */
	size_t other_bytes;
};

static struct safepoint_format read_format(struct cursor *table)
{
	cursor_take(table, sizeof(uint32_t));

	size_t count = cursor_unsigned(table, sizeof(uint32_t));
	size_t sizes = cursor_unsigned(table, sizeof(uint32_t));
	cursor_take(table, sizeof(uint32_t));
	return (struct safepoint_format){ .count = count,
					  .pc_bytes = sizes >> 4 & 7,
					  .exit_bytes = sizes & 1 ? sizes >> 7 & 7 : 0,
					  .other_bytes = 1 + (sizes >> 1 & 7) };
}

size_t v8_safepoints_size(struct cursor head)
{
	struct safepoint_format format = read_format(&head);
	size_t exit_bytes = format.exit_bytes ? format.exit_bytes + format.pc_bytes : 0;

	return V8_SAFEPOINTS_HEAD_BYTES +
	       format.count * (format.pc_bytes + exit_bytes + format.other_bytes);
}

int64_t v8_safepoints_find_exit(struct cursor table, uint64_t offset)
{
	struct safepoint_format format = read_format(&table);

	for (size_t i = 0; format.exit_bytes && i < format.count && !table.failed; i++) {
		uint64_t returns_to = cursor_unsigned(&table, format.pc_bytes);
		/* These two are stored plus one. */
		int64_t number = (int64_t)cursor_unsigned(&table, format.exit_bytes) - 1;
		uint64_t exit_offset = cursor_unsigned(&table, format.pc_bytes) - 1;

		if (cursor_take(&table, format.other_bytes) &&
		    (returns_to == offset || exit_offset == offset))
			return number;
	}
	return -1;
}

struct operation {
	size_t code;
	uint64_t operands[MAX_OPERANDS];
};

/* The last code says how many operations to take from an earlier translation. Any code above it
 * says the same, without an operand. */
static struct operation read_operation(const struct v8_code_layout *layout, struct cursor *cursor)
{
	struct operation operation = { .code = cursor_byte(cursor) };

	if (operation.code >= layout->operation_count)
		return (struct operation){ layout->operation_count - 1,
					   { operation.code - layout->operation_count } };
	for (size_t i = 0; i < MIN(layout->operand_counts[operation.code], MAX_OPERANDS); i++)
		operation.operands[i] = cursor_uleb128(cursor);
	return operation;
}

static int64_t signed_operand(uint64_t operand)
{
	return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

size_t v8_translation_frames(const struct v8_code_layout *layout, struct cursor translations,
			     uint64_t start, struct v8_translated_frame *frames, size_t room)
{
	struct cursor own = translations, basis = translations;
	uint64_t borrowed = 0;
	size_t count = 0;

	if (!layout->operation_count || !cursor_take(&own, start))
		return 0;

	/* Its head has the distance to that earlier one, and counts of all and JavaScript frames.
	 */
	struct operation head = read_operation(layout, &own);
	int64_t left = signed_operand(head.operands[2]);
	cursor_take(&basis, start - head.operands[0]);
	read_operation(layout, &basis);

	for (int step = 0; left > 0 && step < MAX_STEPS && !own.failed; step++) {
		struct operation next = borrowed ? head : read_operation(layout, &own);

		if (!borrowed && next.code == layout->operation_count - 1) {
			borrowed = next.operands[0];
			continue;
		}

		/* The two go in step, whether this operation is borrowed or not. */
		struct operation earlier = read_operation(layout, &basis);
		if (borrowed) {
			own.failed = basis.failed;
			next = earlier;
			borrowed--;
		}
		left -= next.code < JAVASCRIPT_OPERATIONS;
		if (next.code >= INTERPRETED_OPERATIONS)
			continue;
		if (count == room)
			return 0;
		frames[count++] = (struct v8_translated_frame){ signed_operand(next.operands[1]),
								signed_operand(next.operands[0]) };
	}
	return left || own.failed ? 0 : count;
}
