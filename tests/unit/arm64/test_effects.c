/* Runs random instructions on the processor, and compares what they do with the decoder's word. */

#include "../unit.h"

#include <signal.h>
#include <sys/mman.h>

#include "../library.h"
#include "../processor.h"
#include "native/arm64/paths.h"
#include "native/unwind/machine_code.h"

#define ROUNDS 40000
#define BREAKPOINT 0xd4200000

/* So low that no sum of two registers, however scaled, leads to this program's own memory. */
#define SCRATCH_ADDRESS 0x10000000UL
#define SCRATCH_BYTES (256UL << 10)
#define CODE_BYTES (64UL << 10)

static uint32_t *code;
static uint64_t before[REGISTER_COUNT], after[REGISTER_COUNT];
static sigjmp_buf done;
static const int signals[] = { SIGILL, SIGSEGV, SIGBUS, SIGTRAP, SIGFPE };

static void enter_code(int number, siginfo_t *info, void *interrupted)
{
	mcontext_t *context = &((ucontext_t *)interrupted)->uc_mcontext;

	(void)number, (void)info;
	memcpy(context->regs, before, sizeof(context->regs));
	context->sp = before[REGISTER_SP];
	context->pc = (uint64_t)code;
}

static void leave_code(int number, siginfo_t *info, void *interrupted)
{
	(void)info;
	processor_read_context(interrupted, after);
	siglongjmp(done, number);
}

/* False if the processor refuses the instruction, or it faults. */
static bool run(uint32_t word)
{
	code[0] = word;
	code[1] = BREAKPOINT;
	__builtin___clear_cache((char *)code, (char *)(code + 2));
	if (!sigsetjmp(done, true))
		raise(SIGUSR1);
	return after[REGISTER_PC] == (uint64_t)(code + 1);
}

static uint32_t random_word(unsigned *seed)
{
	return (uint32_t)rand_r(seed) << 16 ^ (uint32_t)rand_r(seed);
}

/* Registers that matter to a frame are chosen more often than by chance. */
static uint32_t random_instruction(unsigned *seed)
{
	uint32_t word = random_word(seed);

	if (rand_r(seed) % 4 == 0)
		word |= 0x1f;
	if (rand_r(seed) % 4 == 0)
		word |= 0x1f << 5;
	if (rand_r(seed) % 4 == 0)
		word &= ~(0x3fU << 10);
	return word;
}

static void assert_predicted(const struct instruction *instruction)
{
	struct effects effects;

	effects_init(&effects);
	effects_apply(&effects, instruction);
	if (instruction->first != NO_REGISTER && (instruction->operation == OPERATION_ADDRESS ||
						  instruction->operation == OPERATION_CONSTANT))
		assert_int_equal(after[instruction->first], instruction->target);
	for (size_t i = 0; i < REGISTER_PC; i++) {
		struct recovery how = effects.registers[i];
		uint64_t value = (how.kind == VALUE_CONSTANT ? 0 : before[how.base]) + how.offset;

		if (how.kind == RECOVER_UNDEFINED)
			continue;
		if (how.kind == RECOVER_AT_SUM)
			memcpy(&value, (void *)value, sizeof(value));
		/* A signature or a tag is in the upper half. */
		if ((uint32_t)value != (uint32_t)after[i])
			fail_msg("%08x leaves %#lx in x%zu, not %#lx", instruction->word, after[i],
				 i, value);
	}
}

/* The architecture leaves open what these do. */
static bool is_unpredictable(const struct instruction *next)
{
	return (next->writeback && (next->written >> next->base & 1)) ||
	       (next->operation == OPERATION_LOAD && next->first == next->second &&
		next->first != NO_REGISTER);
}

/* QEMU 7.2 aborts on the unallocated ones among these, which work on half-precision vectors. */
static bool upsets_emulator(uint32_t word)
{
	return (word & 0x8f7e0c00) == 0x0e780800 || (word & 0x8f60c400) == 0x0e400400;
}

static void effects_are_those_of_the_processor(void **state)
{
	static uint8_t signal_stack[256 << 10];
	struct sigaction action = { .sa_sigaction = enter_code,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };
	uint32_t *scratch = mmap((void *)SCRATCH_ADDRESS, SCRATCH_BYTES, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	unsigned seed = 1;
	size_t executed = 0;

	(void)state;
	assert_ptr_equal(scratch, SCRATCH_ADDRESS);
	code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < SCRATCH_BYTES / sizeof(*scratch); i++)
		scratch[i] = random_word(&seed);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	action.sa_sigaction = leave_code;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &action, NULL);

	for (int round = 0; round < ROUNDS; round++) {
		struct instruction next =
			arm64_decode_word(random_instruction(&seed), (uint64_t)code);

		/* Branches and the system's instructions would take the program with them. */
		if ((next.word >> 26 & 7) == 5 || next.operation == OPERATION_COMPARE_SP ||
		    is_unpredictable(&next) || upsets_emulator(next.word))
			continue;
		for (size_t i = 0; i < REGISTER_PC; i++)
			before[i] = (i == REGISTER_SP || rand_r(&seed) % 4
					     ? SCRATCH_ADDRESS + SCRATCH_BYTES / 2
					     : 0) +
				    rand_r(&seed) % 256 * 16UL;
		if (!run(next.word))
			continue;
		assert_false(is_control(&next));
		assert_predicted(&next);
		executed++;
	}
	print_message("%zu instructions ran\n", executed);
	assert_true(executed > ROUNDS / 10);
}

static bool read_image(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct image *image = memory->context;

	return image_read(image, address, buffer, size);
}

static void assert_applicable(const struct unwind_rule *rule)
{
	if (rule->kind != RULE_INFERRED || rule->is_signal_frame)
		return;
	assert_int_equal(rule->cfa.kind, RECOVER_SUM);
	assert_in_range(rule->cfa.base, 0, REGISTER_SP);
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		assert_in_range(rule->registers[i].kind, RECOVER_UNCHANGED, RECOVER_AT_SUM);
		assert_in_range(rule->registers[i].base, 0, BASE_CFA);
	}
}

/* Noise ends a path at once, so this is real code with bits of its instructions flipped. */
static void damaged_code_gives_rules_that_can_be_applied(void **state)
{
	struct library *library = *state;
	unsigned seed = 1;
	uint64_t offset;
	size_t inferred = 0;
	GElf_Shdr table;

	assert_non_null(image_section(library->image, ".eh_frame", &table));
	assert_true(image_file_offset(library->image, library->start, 1, &offset));
	for (int round = 0; round < 12; round++) {
		for (uint64_t at = 0; at < library->end - library->start;
		     at += 1 + rand_r(&seed) % 128)
			library->bytes[offset + at] ^= 1 << rand_r(&seed) % 8;
		if (round == 4)
			memset(library->bytes + table.sh_offset, 0, table.sh_size);
		reopen(library);

		struct memory memory = { .read = read_image, .context = library->image };
		for (uint64_t at = library->start; at < library->end;
		     at += 1 + rand_r(&seed) % 64) {
			const struct unwind_rule *rule = cfi_rule_at(library->cfi, at, at / 4 % 2);
			struct live_rule live;

			inferred += rule->kind == RULE_INFERRED;
			assert_applicable(rule);
			machine_code_trace_live(&memory, at, at / 4 % 2, &live);
			assert_applicable(&live.by_exit);
		}
	}
	assert_true(inferred > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_ON(damaged_code_gives_rules_that_can_be_applied, "libz.so.1"),
		cmocka_unit_test(effects_are_those_of_the_processor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
