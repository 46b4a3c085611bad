/* The rules of real libraries, compared with libdw's reading of their tables. */

#include "unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "library.h"
#include "native/unwind/frame_program.h"

static void assert_same_register(Dwarf_Frame *frame, int number, struct recovery found)
{
	Dwarf_Op memory[3], *operations;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, memory, &operations, &count), 0);
	if (count == 0) {
		assert_in_range(found.kind, RECOVER_UNCHANGED, RECOVER_UNDEFINED);
	} else if (operations != memory) {
		assert_in_range(found.kind, RECOVER_EXPRESSION, RECOVER_AT_EXPRESSION);
	} else if (operations[0].atom == DW_OP_regx) {
		assert_int_equal(found.kind, RECOVER_SUM);
		assert_int_equal(found.base, operations[0].number);
	} else if (operations[count - 1].atom != DW_OP_stack_value) {
		assert_int_equal(found.kind, RECOVER_AT_SUM);
		assert_int_equal(found.offset, count > 1 ? operations[1].number : 0);
	}
}

static void assert_same_rule(Dwarf_Frame *frame, const struct unwind_rule *rule)
{
	Dwarf_Op *cfa;
	size_t count;
	bool is_signal_frame;

	assert_true(rule->kind == RULE_STATED || rule->kind == RULE_ROOT);

	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	assert_int_equal(rule->is_signal_frame, is_signal_frame);
	assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
	if (count == 1 && cfa->atom == DW_OP_bregx) {
		assert_int_equal(rule->cfa.base, cfa->number);
		assert_int_equal(rule->cfa.offset, cfa->number2);
	} else {
		assert_int_equal(rule->cfa.kind, RECOVER_EXPRESSION);
	}
	for (int i = 0; i < REGISTER_PC; i++) {
		if (i != column)
			assert_same_register(frame, i, rule->registers[i]);
	}

	struct recovery pc = rule->registers[REGISTER_PC];
	bool is_in_place = pc.kind == RECOVER_SUM && pc.base == column;
	assert_same_register(frame, column, is_in_place ? (struct recovery){ 0 } : pc);
}

static void rules_are_those_of_libdw(void **state)
{
	struct library *library = *state;
	Dwarf_CFI *reference = dwarf_getcfi_elf(image_elf(library->image));
	struct image_symbol function;
	struct frame_table table = { 0 };
	size_t compared = 0;

	frame_table_open_eh_frame(&table, library->image);
	for (uint64_t address = library->start; address < library->end; address += 31) {
		Dwarf_Frame *frame;
		bool is_covered = dwarf_cfi_addrframe(reference, address, &frame) == 0;

		assert_int_equal(cfi_function_at(library->cfi, address, &function), is_covered);
		if (!is_covered)
			continue;

		struct frame_entry entry;
		struct unwind_rule rule;
		assert_true(frame_table_find(&table, address, &entry));
		frame_program_run(&entry, address, &rule);
		assert_same_rule(frame, &rule);
		free(frame);
		compared++;
	}
	frame_table_close(&table);
	dwarf_cfi_end(reference);
	assert_true(compared > 1000);
}

static void assert_finds(struct library *library, struct image_symbol symbol)
{
	struct image_symbol function;

	assert_true(cfi_function_at(library->cfi, symbol.address + symbol.size - 1, &function));
	assert_int_equal(function.address, symbol.address);
	assert_int_equal(function.size, symbol.size);
}

static struct image_symbol export_of(const struct library *library, const char *name)
{
	struct image_symbol symbol;

	assert_true(image_find_export(library->image, name, &symbol));
	return symbol;
}

static void functions_are_those_of_the_symbols(void **state)
{
	static const char *const names[] = { "qsort_r", "getaddrinfo", "getpid", "vfork" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_finds(*state, export_of(*state, names[i]));
}

static void functions_are_found_without_a_search_table(void **state)
{
	struct library *library = *state;
	GElf_Shdr header;

	assert_non_null(image_section(library->image, ".eh_frame_hdr", &header));
	memset(library->bytes + header.sh_offset, 0, header.sh_size);
	reopen(library);
	functions_are_those_of_the_symbols(state);
}

static void functions_are_found_without_section_headers(void **state)
{
	struct library *library = *state;
	struct image_symbol symbol = export_of(library, "getaddrinfo");
	Elf64_Ehdr *header = (Elf64_Ehdr *)library->bytes;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	reopen(library);
	assert_finds(library, symbol);
}

static void damage(struct library *library, const char *section, unsigned *seed)
{
	GElf_Shdr header;

	assert_non_null(image_section(library->image, section, &header));
	library->bytes[header.sh_offset + rand_r(seed) % header.sh_size] = (uint8_t)rand_r(seed);
}

static void damaged_tables_give_rules_that_can_be_applied(void **state)
{
	struct library *library = *state;
	struct image_symbol function;
	unsigned seed = 1;
	size_t refused = 0;
	AUTO_FREE uint8_t *intact = memcpy(malloc(library->size), library->bytes, library->size);

	for (int round = 0; round < 150; round++) {
		/* Damage to a CIE leaves no entry to be read. */
		if (round % 30 == 0)
			memcpy(library->bytes, intact, library->size);
		for (int i = 0; i < 8; i++)
			damage(library, i ? ".eh_frame" : ".eh_frame_hdr", &seed);
		reopen(library);
		for (uint64_t address = library->start; address < library->end; address += 997) {
			const struct unwind_rule *rule = cfi_rule_at(library->cfi, address, false);

			refused += rule->kind == RULE_DAMAGED;
			if (rule->kind == RULE_STATED && rule->cfa.kind == RECOVER_SUM)
				assert_in_range(rule->cfa.base, 0, REGISTER_COUNT - 1);
			if (cfi_function_at(library->cfi, address, &function))
				assert_true(address - function.address < function.size);
		}
	}
	assert_true(refused > 0);
}

static void a_file_for_another_machine_has_no_rules(void **state)
{
	struct library *library = *state;
	uint64_t address = export_of(library, "getaddrinfo").address;

	assert_int_equal(cfi_rule_at(library->cfi, address, false)->kind, RULE_STATED);
	((Elf64_Ehdr *)library->bytes)->e_machine ^= EM_X86_64 ^ EM_AARCH64;
	reopen(library);
	assert_int_equal(cfi_rule_at(library->cfi, address, false)->kind, RULE_MISSING);
}

static void an_overlong_common_entry_is_refused(void **state)
{
	struct library *library = *state;
	struct image_symbol function = export_of(library, "getaddrinfo");
	const uint32_t length = 4096;
	GElf_Shdr header;

	assert_non_null(image_section(library->image, ".eh_frame", &header));
	assert_finds(library, function);
	for (uint8_t *record = library->bytes + header.sh_offset; *(uint32_t *)record;) {
		uint8_t *next = record + sizeof(length) + *(uint32_t *)record;

		if (((uint32_t *)record)[1] == 0)
			memcpy(record, &length, sizeof(length));
		record = next;
	}
	reopen(library);
	assert_false(cfi_function_at(library->cfi, function.address, &function));
}

static enum rule_kind run_program(const uint8_t *program, size_t size)
{
	static const uint8_t common[] = { DW_CFA_def_cfa, REGISTER_SP, 8,
					  DW_CFA_offset + REGISTER_RETURN, 1 };
	struct frame_entry entry = { .common_program = cursor_over(common, sizeof(common)),
				     .program = cursor_over(program, size),
				     .section = program,
				     .code_alignment = 1,
				     .data_alignment = -8,
				     .return_column = REGISTER_RETURN };
	struct unwind_rule rule;

	frame_program_run(&entry, 0, &rule);
	return rule.kind;
}

#define RUN(...) run_program((const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static void hostile_programs_are_bounded(void **state)
{
	uint8_t remember_forever[1000];

	(void)state;
	memset(remember_forever, DW_CFA_remember_state, sizeof(remember_forever));
	assert_int_equal(run_program(remember_forever, sizeof(remember_forever)), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_undefined, 0x80, 0x80, 0x80, 0x3f), RULE_STATED);
	assert_int_equal(RUN(DW_CFA_undefined, REGISTER_RETURN), RULE_ROOT);
	assert_int_equal(RUN(DW_CFA_same_value, REGISTER_RETURN),
			 CALL_PUSH_BYTES ? RULE_DAMAGED : RULE_STATED);
	assert_int_equal(RUN(DW_CFA_restore_state), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_def_cfa_register, 99), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_def_cfa_expression, 9, DW_OP_nop), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x7f), RULE_DAMAGED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_ON(rules_are_those_of_libdw, "libc.so.6"),
		TEST_ON(rules_are_those_of_libdw, "libstdc++.so.6"),
		TEST_ON(functions_are_those_of_the_symbols, "libc.so.6"),
		TEST_ON(functions_are_found_without_a_search_table, "libc.so.6"),
		TEST_ON(functions_are_found_without_section_headers, "libc.so.6"),
		TEST_ON(damaged_tables_give_rules_that_can_be_applied, "libz.so.1"),
		TEST_ON(a_file_for_another_machine_has_no_rules, "libc.so.6"),
		TEST_ON(an_overlong_common_entry_is_refused, "libc.so.6"),
		cmocka_unit_test(hostile_programs_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
