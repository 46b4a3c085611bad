#include "native/symbols/line_table.h"

#include <dwarf.h>

#include "native/leb128.h"

#define ROWS_PER_STRETCH 64
#define MAX_LANDMARKS (1 << 22)

enum step {
	STEP_ROW,
	STEP_SEQUENCE_END,
	STEP_PROGRAM_END,
	STEP_DAMAGE
};

static const struct line_row initial_row = { .file = 1, .line = 1 };

static struct cursor take_part(struct cursor *whole, uint64_t size)
{
	const uint8_t *bytes = cursor_take(whole, size);

	return bytes ? cursor_over(bytes, size) : (struct cursor){ .failed = true };
}

static bool read_header(struct line_table *table, const struct line_sections *sections,
			uint64_t offset, const char *directory)
{
	struct line_format format = { .sections = sections, .offset_bytes = 4 };
	struct cursor section = sections->programs;

	cursor_take(&section, offset);

	uint64_t size = cursor_unsigned(&section, 4);
	if (size == DWARF3_LENGTH_64_BIT) {
		format.offset_bytes = 8;
		size = cursor_unsigned(&section, 8);
	}

	struct cursor unit = take_part(&section, size);
	format.version = (uint16_t)cursor_unsigned(&unit, 2);
	if (format.version < 2 || format.version > 5 || size > UINT32_MAX)
		return false;
	if (format.version == 5)
		cursor_take(&unit, 2); /* the sizes of addresses and segment selectors */

	struct cursor header = take_part(&unit, cursor_unsigned(&unit, format.offset_bytes));
	table->program = take_part(&unit, unit.size - unit.position);
	table->instruction_bytes = cursor_byte(&header);
	if (format.version >= 4)
		cursor_byte(&header); /* operations per instruction */
	cursor_byte(&header);         /* whether rows begin as statements */
	table->line_base = (int8_t)cursor_byte(&header);
	table->line_range = cursor_byte(&header);
	table->first_special = cursor_byte(&header);
	table->operand_counts = cursor_take(&header, (size_t)table->first_special - 1);
	return !header.failed && table->line_range &&
	       line_files_read(&table->files, &header, &format, directory);
}

/* True at the end of a sequence. */
static bool run_extended(struct cursor *program, struct line_row *row)
{
	struct cursor operands = take_part(program, cursor_uleb128(program));
	uint8_t opcode = cursor_byte(&operands);

	if (opcode == DW_LNE_set_address)
		row->address = cursor_unsigned(&operands, MIN(operands.size - 1, sizeof(uint64_t)));
	return opcode == DW_LNE_end_sequence;
}

static void advance(const struct line_table *table, struct line_row *row, uint64_t instructions)
{
	row->address += instructions * table->instruction_bytes;
}

static void run_standard(const struct line_table *table, struct cursor *program, uint8_t opcode,
			 struct line_row *row)
{
	switch (opcode) {
	case DW_LNS_advance_pc:
		advance(table, row, cursor_uleb128(program));
		break;
	case DW_LNS_const_add_pc:
		advance(table, row, (UINT8_MAX - table->first_special) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_unsigned(program, 2);
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb128(program);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)cursor_uleb128(program);
		break;
	case DW_LNS_set_column:
		row->column = (uint32_t)cursor_uleb128(program);
		break;
	default:
		for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
			cursor_uleb128(program);
	}
}

/* Turns a row into the one after it. */
static enum step step(const struct line_table *table, struct line_row *row)
{
	struct cursor program = table->program;
	enum step result = STEP_PROGRAM_END;

	program.position = row->next;
	while (result == STEP_PROGRAM_END && cursor_has_more(&program)) {
		uint8_t opcode = cursor_byte(&program);

		if (opcode >= table->first_special) {
			uint8_t special = opcode - table->first_special;

			advance(table, row, special / table->line_range);
			row->line += table->line_base + special % table->line_range;
			result = STEP_ROW;
		} else if (opcode == DW_LNS_copy) {
			result = STEP_ROW;
		} else if (opcode != 0) {
			run_standard(table, &program, opcode, row);
		} else if (run_extended(&program, row)) {
			result = STEP_SEQUENCE_END;
		}
	}
	row->next = (uint32_t)program.position;
	return program.failed ? STEP_DAMAGE : result;
}

static bool add_stretch(struct line_table *table, const struct line_row *first, uint64_t end)
{
	uint32_t number = (uint32_t)table->landmarks.count;

	return number < MAX_LANDMARKS && vector_push(&table->landmarks, *first) &&
	       range_index_add(&table->stretches, first->address, end - first->address, number);
}

/* `row` is the sequence's first, and becomes its end. */
static bool index_sequence(struct line_table *table, struct line_row *row)
{
	/* Where linkers move the functions that they discard; a large one overlaps real code. */
	bool is_discarded = row->address == 0 || row->address == UINT64_MAX;
	struct line_row landmark = *row;
	enum step result = STEP_ROW;

	for (size_t rows = 1; result == STEP_ROW; rows++) {
		result = step(table, row);
		if (result != STEP_ROW && result != STEP_SEQUENCE_END)
			return false;
		if (is_discarded || (result == STEP_ROW && rows % ROWS_PER_STRETCH != 0))
			continue;
		if (!add_stretch(table, &landmark, row->address))
			return false;
		landmark = *row;
	}
	return true;
}

/* As one function it keeps the cursor and the row in registers. */
__attribute__((flatten)) static bool index_program(struct line_table *table)
{
	for (uint32_t position = 0;;) {
		struct line_row row = initial_row;

		row.next = position;

		enum step result = step(table, &row);
		if (result == STEP_PROGRAM_END)
			return true;
		if (result == STEP_DAMAGE || (result == STEP_ROW && !index_sequence(table, &row)))
			return false;
		position = row.next;
	}
}

bool line_table_load(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *directory)
{
	if (read_header(table, sections, offset, directory) && index_program(table))
		return true;
	line_table_clear(table);
	return false;
}

void line_table_clear(struct line_table *table)
{
	line_files_clear(&table->files);
	vector_free(&table->landmarks);
	range_index_clear(&table->stretches);
	*table = (struct line_table){ 0 };
}

bool line_table_find(struct line_table *table, uint64_t address, struct line_row *row)
{
	const struct range *stretch = range_index_lowest(&table->stretches, address);

	if (!stretch)
		return false;
	*row = table->landmarks.items[stretch->value];
	for (struct line_row next = *row;
	     step(table, &next) == STEP_ROW && next.address <= address;)
		*row = next;
	return true;
}
