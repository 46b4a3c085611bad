#include "native/unwind/frame_program.h"

#include <dwarf.h>

#include "native/leb128.h"

#define MAX_REMEMBERED_STATES 16
#define MAX_INSTRUCTIONS (1 << 17)

/* Three instructions carry an operand in the low bits of their code. */
#define EMBEDDED_OPERAND 0x3f

struct machine {
	const struct frame_entry *entry;
	struct cursor code;
	uint64_t location;
	struct unwind_rule rule;
	struct unwind_rule initial;
	struct unwind_rule *remembered;
	size_t remembered_count;
};

static int32_t narrow(struct machine *machine, uint64_t value)
{
	if ((uint64_t)(int32_t)value != value)
		machine->code.failed = true;
	return (int32_t)value;
}

static int32_t read_factored(struct machine *machine, bool is_signed)
{
	return narrow(machine,
		      cursor_leb128(&machine->code, is_signed) * machine->entry->data_alignment);
}

static struct recovery read_expression(struct machine *machine, enum recovery_kind kind)
{
	uint64_t size = cursor_uleb128(&machine->code);
	const uint8_t *bytes = cursor_take(&machine->code, size);

	if (!bytes || size > UINT16_MAX) {
		machine->code.failed = true;
		return (struct recovery){ 0 };
	}
	return (struct recovery){ .kind = kind,
				  .size = (uint16_t)size,
				  .offset = narrow(machine, bytes - machine->entry->section) };
}

static struct recovery read_register(struct machine *machine, int32_t offset)
{
	uint64_t number = cursor_uleb128(&machine->code);

	return number < REGISTER_COUNT ? recover_sum((uint8_t)number, offset)
				       : (struct recovery){ .kind = RECOVER_UNDEFINED };
}

static struct recovery read_recovery(struct machine *machine, uint8_t operation, uint64_t number)
{
	switch (operation) {
	case DW_CFA_offset_extended:
		return recover_at(BASE_CFA, read_factored(machine, false));
	case DW_CFA_offset_extended_sf:
		return recover_at(BASE_CFA, read_factored(machine, true));
	case DW_CFA_val_offset:
		return recover_sum(BASE_CFA, read_factored(machine, false));
	case DW_CFA_val_offset_sf:
		return recover_sum(BASE_CFA, read_factored(machine, true));
	case DW_CFA_register:
		return read_register(machine, 0);
	case DW_CFA_expression:
		return read_expression(machine, RECOVER_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(machine, RECOVER_EXPRESSION);
	case DW_CFA_undefined:
		return (struct recovery){ .kind = RECOVER_UNDEFINED };
	case DW_CFA_same_value:
		return (struct recovery){ .kind = RECOVER_UNCHANGED };
	case DW_CFA_restore_extended:
		return machine->initial.registers[MIN(number, REGISTER_COUNT - 1)];
	default:
		machine->code.failed = true;
		return (struct recovery){ 0 };
	}
}

static void define_register(struct machine *machine, uint8_t operation, uint64_t number)
{
	struct recovery recovery = read_recovery(machine, operation, number);

	/* Vector and floating-point registers play no part in finding a caller. */
	if (number < REGISTER_COUNT)
		machine->rule.registers[number] = recovery;
}

static void define_cfa(struct machine *machine, uint8_t operation)
{
	struct recovery *cfa = &machine->rule.cfa;

	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
	    operation == DW_CFA_def_cfa_register)
		*cfa = read_register(machine, cfa->kind == RECOVER_SUM ? cfa->offset : 0);
	else if (cfa->kind != RECOVER_SUM)
		machine->code.failed = true;

	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		cfa->offset = narrow(machine, cursor_uleb128(&machine->code));
	else if (operation != DW_CFA_def_cfa_register)
		cfa->offset = read_factored(machine, true);
}

static void advance(struct machine *machine, uint64_t units)
{
	machine->location += units * machine->entry->code_alignment;
}

static void execute(struct machine *machine, uint8_t operation)
{
	struct cursor *code = &machine->code;

	switch (operation) {
	case DW_CFA_nop:
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(code);
		break;
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + EMBEDDED_OPERAND:
		advance(machine, operation & EMBEDDED_OPERAND);
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		advance(machine, cursor_unsigned(code, 1U << (operation - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_set_loc:
		machine->location = cursor_unsigned(code, WORD_BYTES);
		code->failed |= machine->entry->address_encoding != DW_EH_PE_absptr;
		break;
	case DW_CFA_offset ... DW_CFA_offset + EMBEDDED_OPERAND:
		define_register(machine, DW_CFA_offset_extended, operation & EMBEDDED_OPERAND);
		break;
	case DW_CFA_restore ... DW_CFA_restore + EMBEDDED_OPERAND:
		define_register(machine, DW_CFA_restore_extended, operation & EMBEDDED_OPERAND);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(machine, operation);
		break;
	case DW_CFA_def_cfa_expression:
		machine->rule.cfa = read_expression(machine, RECOVER_EXPRESSION);
		break;
	case DW_CFA_remember_state:
		if (machine->remembered_count < MAX_REMEMBERED_STATES)
			machine->remembered[machine->remembered_count++] = machine->rule;
		else
			code->failed = true;
		break;
	case DW_CFA_restore_state:
		if (machine->remembered_count)
			machine->rule = machine->remembered[--machine->remembered_count];
		else
			code->failed = true;
		break;
	default:
		/* Every return address is stripped, whether it was signed or not. */
		if (!toggles_signature(operation))
			define_register(machine, operation, cursor_uleb128(code));
	}
}

static bool run(struct machine *machine, struct cursor code, uint64_t address)
{
	machine->code = code;
	for (int done = 0; cursor_has_more(&machine->code) && machine->location <= address;
	     done++) {
		if (done == MAX_INSTRUCTIONS)
			return false;
		execute(machine, cursor_byte(&machine->code));
	}
	return !machine->code.failed;
}

/* Where a call leaves the return address in a register, the table describes that register. The
 * call has overwritten the caller's own value of it. */
static void find_return_address(struct unwind_rule *rule, uint8_t column)
{
	struct recovery how = rule->registers[column];

	if (column == REGISTER_PC)
		return;
	rule->registers[REGISTER_PC] = how.kind == RECOVER_UNCHANGED ? recover_sum(column, 0) : how;
	rule->registers[column] = (struct recovery){ .kind = RECOVER_UNDEFINED };
}

static enum rule_kind classify(const struct unwind_rule *rule)
{
	enum recovery_kind return_address = rule->registers[REGISTER_PC].kind;

	if (return_address == RECOVER_UNDEFINED)
		return RULE_ROOT;
	if (return_address == RECOVER_UNCHANGED ||
	    (rule->cfa.kind != RECOVER_SUM && rule->cfa.kind != RECOVER_EXPRESSION))
		return RULE_DAMAGED;
	return RULE_STATED;
}

void frame_program_run(const struct frame_entry *entry, uint64_t address, struct unwind_rule *rule)
{
	struct unwind_rule remembered[MAX_REMEMBERED_STATES];
	struct machine machine = { .entry = entry,
				   .location = entry->function.address,
				   .remembered = remembered };
	bool is_sound = run(&machine, entry->common_program, address);

	machine.initial = machine.rule;
	is_sound = is_sound && run(&machine, entry->program, address);

	*rule = machine.rule;
	find_return_address(rule, entry->return_column);
	rule->kind = is_sound ? classify(rule) : RULE_DAMAGED;
	rule->is_signal_frame = entry->is_signal_frame;
	rule->expressions = entry->section;
}
