#include "native/x86_64/jump_table.h"

static const struct table_value other = { .kind = TABLE_VALUE_OTHER };

static struct table_value in_register(const struct dispatch *dispatch, ZydisRegister name)
{
	int number = enclosing_register(name);

	return number == NO_REGISTER ? other : dispatch->registers[number];
}

static uint32_t constant_in(const struct dispatch *dispatch, ZydisRegister name)
{
	struct table_value value = in_register(dispatch, name);

	return value.kind == TABLE_VALUE_ADDRESS ? value.table : 0;
}

static uint32_t table_of(const struct dispatch *dispatch, const ZydisDecodedOperand *entry)
{
	if (entry->mem.base == ZYDIS_REGISTER_NONE)
		return entry->mem.scale > 1 ? (uint32_t)entry->mem.disp.value : 0;
	if (entry->mem.disp.value)
		return 0;
	/* Unoptimized code scales the index beforehand, and adds the two in either order. */
	if (entry->mem.scale == 1 && !constant_in(dispatch, entry->mem.base))
		return constant_in(dispatch, entry->mem.index);
	return constant_in(dispatch, entry->mem.base);
}

static struct table_value value_of(const struct dispatch *dispatch,
				   const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return in_register(dispatch, operand->reg.value);
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index == ZYDIS_REGISTER_NONE)
		return other;
	if (operand->size == 32)
		return (struct table_value){ .kind = TABLE_VALUE_DISTANCE,
					     .table = table_of(dispatch, operand) };
	if (operand->size == 64)
		return (struct table_value){ .kind = TABLE_VALUE_ABSOLUTE,
					     .table = table_of(dispatch, operand) };
	return other;
}

static struct table_value sum_of(struct table_value left, struct table_value right)
{
	struct table_value entry = left.kind == TABLE_VALUE_DISTANCE ? left : right;
	struct table_value base = left.kind == TABLE_VALUE_DISTANCE ? right : left;
	bool is_known = base.kind == TABLE_VALUE_ADDRESS;

	if (entry.kind != TABLE_VALUE_DISTANCE)
		return other;
	return (struct table_value){ TABLE_VALUE_RELATIVE, is_known ? entry.table : 0, base.table };
}

/* What an instruction leaves in its first operand. */
static struct table_value result_of(const struct dispatch *dispatch,
				    const struct instruction *instruction, uint64_t end)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];

	switch (instruction->info.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		return value_of(dispatch, source);
	case ZYDIS_MNEMONIC_ADD:
		return sum_of(value_of(dispatch, &instruction->operands[0]),
			      value_of(dispatch, source));
	case ZYDIS_MNEMONIC_LEA:
		if (source->mem.base != ZYDIS_REGISTER_RIP ||
		    end + source->mem.disp.value > UINT32_MAX)
			return other;
		return (struct table_value){ .kind = TABLE_VALUE_ADDRESS,
					     .table = end + source->mem.disp.value };
	default:
		return other;
	}
}

static uint32_t compared_count(const struct instruction *instruction)
{
	const ZydisDecodedOperand *limit = &instruction->operands[1];

	if (instruction->info.mnemonic != ZYDIS_MNEMONIC_CMP ||
	    limit->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || limit->imm.value.u >= MAX_CASES)
		return 0;
	return limit->imm.value.u + 1;
}

void dispatch_apply(struct dispatch *dispatch, const struct instruction *instruction, uint64_t end)
{
	struct table_value result = result_of(dispatch, instruction, end);
	const ZydisAccessedFlags *flags = instruction->info.cpu_flags;

	for (unsigned left = written_registers(instruction); left; left &= left - 1)
		dispatch->registers[__builtin_ctz(left)] = other;
	if (result.kind && instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) {
		int number = enclosing_register(instruction->operands[0].reg.value);

		if (number != NO_REGISTER)
			dispatch->registers[number] = result;
	}
	if (flags && flags->modified)
		dispatch->compared_count = compared_count(instruction);
	if (instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL)
		dispatch->compared_count = dispatch->case_count = 0;
}

void dispatch_branch(struct dispatch *dispatch, const struct instruction *branch, bool is_taken)
{
	ZydisMnemonic check = is_taken ? ZYDIS_MNEMONIC_JBE : ZYDIS_MNEMONIC_JNBE;

	dispatch->case_count = branch->info.mnemonic == check ? dispatch->compared_count : 0;
}

bool dispatch_table(const struct dispatch *dispatch, const struct instruction *jump,
		    struct jump_table *table)
{
	struct table_value target = value_of(dispatch, &jump->operands[0]);

	/* Nothing marks a table's end, so without a check only its first entry is certain. Where
	 * the origin is a label, the table is the program's own, and a check may be of something
	 * else. */
	bool is_checked = dispatch->case_count && (!target.origin || target.origin == target.table);
	uint32_t count = is_checked ? dispatch->case_count : 1;

	*table = (struct jump_table){ .address = target.table,
				      .origin = target.origin,
				      .count = target.table ? count : 0,
				      .is_checked = target.table && is_checked,
				      .is_relative = target.kind == TABLE_VALUE_RELATIVE };
	return table->is_relative || target.kind == TABLE_VALUE_ABSOLUTE;
}

bool jump_table_case(const struct jump_table *table, const struct image *image, uint32_t index,
		     uint64_t *address)
{
	int32_t distance;

	/* An entry that the loader fills in may be 0 in the file. */
	if (!table->is_relative)
		return image_read(image, table->address + index * sizeof(*address), address,
				  sizeof(*address)) &&
		       *address;
	if (!image_read(image, table->address + index * sizeof(distance), &distance,
			sizeof(distance)))
		return false;
	*address = table->origin + distance;
	return true;
}
