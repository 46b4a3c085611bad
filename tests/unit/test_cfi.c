/* The rules of real libraries, compared with libdw's reading of their tables. */

#include "unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include "native/unwind/cfi.h"
#include "native/unwind/frame_program.h"
#include "native/unwind/machine_code.h"
#include "native/x86_64/decode.h"
#include "workshop.h"

struct library {
	uint8_t *bytes;
	size_t size;
	struct image *image;
	struct cfi *cfi;
	uint64_t start, end; /* of the code */
};

static void reopen(struct library *library)
{
	cfi_free(library->cfi);
	image_free(library->image);
	assert_ok(image_from_memory(library->bytes, library->size, "library", &library->image));
	library->cfi = cfi_new(library->image);
}

static int open_library(void **state)
{
	struct library *library = calloc(1, sizeof(*library));
	void *handle = dlopen(*state, RTLD_LAZY);
	struct link_map *map;
	struct stat status;
	GElf_Shdr text;

	assert_non_null(handle);
	dlinfo(handle, RTLD_DI_LINKMAP, &map);

	AUTO_CLOSE int fd = open(map->l_name, O_RDONLY | O_CLOEXEC);
	assert_int_equal(fstat(fd, &status), 0);
	library->size = status.st_size;
	library->bytes = malloc(library->size);
	assert_int_equal(read(fd, library->bytes, library->size), library->size);
	reopen(library);
	assert_non_null(image_section(library->image, ".text", &text));
	library->start = text.sh_addr;
	library->end = text.sh_addr + text.sh_size;
	*state = library;
	return dlclose(handle);
}

static int close_library(void **state)
{
	struct library *library = *state;

	cfi_free(library->cfi);
	image_free(library->image);
	free(library->bytes);
	free(library);
	return 0;
}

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
	dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	assert_int_equal(rule->is_signal_frame, is_signal_frame);
	assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
	if (count == 1 && cfa->atom == DW_OP_bregx) {
		assert_int_equal(rule->cfa.base, cfa->number);
		assert_int_equal(rule->cfa.offset, cfa->number2);
	} else {
		assert_int_equal(rule->cfa.kind, RECOVER_EXPRESSION);
	}
	for (int i = 0; i < REGISTER_COUNT; i++)
		assert_same_register(frame, i, rule->registers[i]);
}

static void rules_are_those_of_libdw(void **state)
{
	struct library *library = *state;
	Dwarf_CFI *reference = dwarf_getcfi_elf(image_elf(library->image));
	struct image_symbol function;
	size_t compared = 0;

	for (uint64_t address = library->start; address < library->end; address += 31) {
		Dwarf_Frame *frame;
		bool is_covered = dwarf_cfi_addrframe(reference, address, &frame) == 0;

		assert_int_equal(cfi_function_at(library->cfi, address, &function), is_covered);
		if (!is_covered)
			continue;

		const struct unwind_rule *rule = cfi_rule_at(library->cfi, address, false);
		if (rule->arrival != ARRIVAL_PLANTED)
			assert_same_rule(frame, rule);
		free(frame);
		compared++;
	}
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

struct score {
	size_t asked, right, wrong;
};

static void score_inference(struct library *library, struct callees *callees, uint64_t address,
			    bool is_return, struct score *score)
{
	const struct unwind_rule *stated = cfi_rule_at(library->cfi, address, is_return);
	struct unwind_rule inferred = { 0 };

	/* With a frame pointer there are two right answers. */
	if (stated->kind != RULE_STATED || stated->cfa.kind != RECOVER_SUM ||
	    stated->cfa.base != REGISTER_SP)
		return;
	machine_code_infer_rule(callees, address, is_return, &inferred);
	score->asked++;
	if (inferred.kind != RULE_INFERRED)
		return;
	if (inferred.cfa.base == REGISTER_SP && inferred.cfa.offset == stated->cfa.offset)
		score->right++;
	else
		score->wrong++;
}

static void inferred_rules_are_those_of_the_compiler(void **state)
{
	struct library *library = *state;
	struct code_reader reader = { .image = library->image };
	struct instruction next;
	struct callees callees = { .image = library->image };
	struct score score = { 0 };
	size_t count = 0;

	for (uint64_t address = library->start; address < library->end;
	     address += next.info.length) {
		if (!x86_64_decode(&reader, address, &next)) {
			next.info.length = 1;
			continue;
		}
		/* Padding is never executed, and its rule means nothing. */
		if (next.info.mnemonic == ZYDIS_MNEMONIC_NOP || count++ % 23)
			continue;
		score_inference(library, &callees, address, false, &score);
		if (next.info.mnemonic == ZYDIS_MNEMONIC_CALL)
			score_inference(library, &callees, address + next.info.length, true,
					&score);
	}
	callees_clear(&callees);
	/* The misses are hand-written dispatch, and the split-off parts of functions that never
	 * return. glibc's assembly also has a few tables that are false. */
	assert_in_range(score.right, score.asked * 98 / 100, score.asked);
	assert_in_range(score.wrong, 0, score.asked / 500);
}

/* The size of the frame that a label of no_return.s returns to; 0 if no rule is inferred. */
static int32_t inferred_size(struct workshop *workshop, const char *label)
{
	struct callees callees = { .image = workshop->image };
	struct unwind_rule rule = { 0 };

	machine_code_infer_rule(&callees, workshop_address(workshop, "calls.so", label), true,
				&rule);
	callees_clear(&callees);
	return rule.kind == RULE_INFERRED ? rule.cfa.offset : 0;
}

static void the_code_after_a_call_that_never_returns_gives_no_rule(void **state)
{
	workshop_run(*state, "gcc -shared -nostdlib -o calls.so $SOURCES/../no_return.s");
	workshop_open(*state, "/calls.so");
	assert_int_equal(inferred_size(*state, "after_ordinary_call"), 48);
	assert_int_equal(inferred_size(*state, "after_cold_call"), 0);
	assert_int_equal(inferred_size(*state, "after_call_with_arguments"), 0);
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

	for (int round = 0; round < 150; round++) {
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
					  DW_CFA_offset + REGISTER_PC, 1 };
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
	assert_int_equal(RUN(DW_CFA_undefined, REGISTER_PC), RULE_ROOT);
	assert_int_equal(RUN(DW_CFA_same_value, REGISTER_PC), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_restore_state), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_def_cfa_register, 99), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_def_cfa_expression, 9, DW_OP_nop), RULE_DAMAGED);
	assert_int_equal(RUN(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x7f), RULE_DAMAGED);
}

#define TEST_ON(test, library)                                                         \
	((struct CMUnitTest){ #test " in " library, test, open_library, close_library, \
			      (void *)(library) })

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_ON(rules_are_those_of_libdw, "libc.so.6"),
		TEST_ON(rules_are_those_of_libdw, "libstdc++.so.6"),
		TEST_ON(functions_are_those_of_the_symbols, "libc.so.6"),
		TEST_ON(functions_are_found_without_a_search_table, "libc.so.6"),
		TEST_ON(functions_are_found_without_section_headers, "libc.so.6"),
		TEST_ON(inferred_rules_are_those_of_the_compiler, "libc.so.6"),
		TEST_ON(inferred_rules_are_those_of_the_compiler, "libdw.so.1"),
		workshop_test(the_code_after_a_call_that_never_returns_gives_no_rule),
		TEST_ON(damaged_tables_give_rules_that_can_be_applied, "libz.so.1"),
		TEST_ON(an_overlong_common_entry_is_refused, "libc.so.6"),
		cmocka_unit_test(hostile_programs_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
