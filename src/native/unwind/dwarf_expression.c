#include "native/unwind/dwarf_expression.h"

#include <dwarf.h>

#include "native/leb128.h"

#define MAX_OPERANDS 32
#define MAX_OPERATIONS 256

struct evaluation {
	struct cursor code;
	const struct frame_state *state;
	const struct stack_copy *stack;
	uint64_t operands[MAX_OPERANDS];
	size_t count;
	enum cause cause;
};

static void note(struct evaluation *run, enum cause cause)
{
	if (!run->cause)
		run->cause = cause;
}

static uint64_t reject(struct evaluation *run)
{
	note(run, CAUSE_BAD_FRAME);
	return 0;
}

static void push(struct evaluation *run, uint64_t value)
{
	if (run->count < MAX_OPERANDS)
		run->operands[run->count++] = value;
	else
		reject(run);
}

static uint64_t pop(struct evaluation *run)
{
	return run->count ? run->operands[--run->count] : reject(run);
}

static uint64_t peek(struct evaluation *run, size_t depth)
{
	return depth < run->count ? run->operands[run->count - 1 - depth] : reject(run);
}

/* Moves the top operand below the `depth` that follow it. */
static void sink(struct evaluation *run, size_t depth)
{
	if (depth >= run->count) {
		reject(run);
		return;
	}

	uint64_t *place = &run->operands[run->count - 1 - depth];
	uint64_t top = place[depth];
	memmove(place + 1, place, depth * sizeof(*place));
	*place = top;
}

static uint64_t load(struct evaluation *run, uint64_t address, size_t size)
{
	uint64_t value = 0;

	if (size == 0 || size > sizeof(value))
		return reject(run);
	note(run, stack_copy_read(run->stack, address, &value));
	return value & (UINT64_MAX >> (64 - 8 * size));
}

static uint64_t register_plus_offset(struct evaluation *run, uint64_t number)
{
	uint64_t value = 0;

	note(run, frame_state_get(run->state, number, &value));
	return value + cursor_sleb128(&run->code);
}

static void jump_if(struct evaluation *run, bool taken)
{
	uint64_t distance = cursor_sign_extended(&run->code, 2);
	uint64_t target = run->code.position + distance;

	if (taken && target > run->code.size)
		reject(run);
	else if (taken)
		run->code.position = target;
}

static uint64_t binary(struct evaluation *run, uint8_t operation)
{
	uint64_t right = pop(run);
	uint64_t left = pop(run);
	int64_t signed_left = (int64_t)left;
	int64_t signed_right = (int64_t)right;

	switch (operation) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		if (signed_right == -1) /* the one quotient that can trap */
			return -left;
		return right ? (uint64_t)(signed_left / signed_right) : reject(run);
	case DW_OP_mod:
		return right ? left % right : reject(run);
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_left >> MIN(right, 63));
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return signed_left < signed_right;
	case DW_OP_le:
		return signed_left <= signed_right;
	case DW_OP_gt:
		return signed_left > signed_right;
	case DW_OP_ge:
		return signed_left >= signed_right;
	default:
		return reject(run);
	}
}

/* The constants of 1, 2, 4 and 8 bytes are numbered in turn, unsigned before signed. */
static uint64_t fixed_constant(struct cursor *code, unsigned index)
{
	size_t width = (size_t)1 << index / 2;

	return index % 2 ? cursor_sign_extended(code, width) : cursor_unsigned(code, width);
}

/* For the operations that push one value. */
static uint64_t compute(struct evaluation *run, uint8_t operation)
{
	uint64_t value;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return operation - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_const8s:
		return fixed_constant(&run->code, operation - DW_OP_const1u);
	case DW_OP_constu:
		return cursor_uleb128(&run->code);
	case DW_OP_consts:
		return cursor_sleb128(&run->code);
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(run, operation - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(run, cursor_uleb128(&run->code));
	case DW_OP_dup:
		return peek(run, 0);
	case DW_OP_over:
		return peek(run, 1);
	case DW_OP_pick:
		return peek(run, cursor_byte(&run->code));
	case DW_OP_deref:
		return load(run, pop(run), sizeof(uint64_t));
	case DW_OP_deref_size:
		return load(run, pop(run), cursor_byte(&run->code));
	case DW_OP_plus_uconst:
		return pop(run) + cursor_uleb128(&run->code);
	case DW_OP_neg:
		return -pop(run);
	case DW_OP_not:
		return ~pop(run);
	case DW_OP_abs:
		value = pop(run);
		return (int64_t)value < 0 ? -value : value;
	default:
		return binary(run, operation);
	}
}

static void execute(struct evaluation *run, uint8_t operation)
{
	switch (operation) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(run);
		break;
	case DW_OP_swap:
		sink(run, 1);
		break;
	case DW_OP_rot:
		sink(run, 2);
		break;
	case DW_OP_skip:
		jump_if(run, true);
		break;
	case DW_OP_bra:
		jump_if(run, pop(run) != 0);
		break;
	default:
		push(run, compute(run, operation));
	}
}

enum cause dwarf_expression_evaluate(struct cursor code, const uint64_t *initial,
				     const struct frame_state *state,
				     const struct stack_copy *stack, uint64_t *result)
{
	struct evaluation run = { .code = code, .state = state, .stack = stack };

	if (initial)
		push(&run, *initial);
	for (int done = 0; !run.cause && cursor_has_more(&run.code); done++) {
		if (done == MAX_OPERATIONS)
			return CAUSE_BAD_FRAME;
		execute(&run, cursor_byte(&run.code));
	}
	*result = pop(&run);
	return run.code.failed ? CAUSE_BAD_FRAME : run.cause;
}
