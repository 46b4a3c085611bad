/* Unwinds this program's own stacks through generated code, and by frame pointers. */

#include "../unit.h"

#include <dlfcn.h>
#include <signal.h>

#include "../own_stack.h"

#define WORD_NOP 0xd503201f
#define BREAKPOINT 0xd4200000
#define MAX_INSTRUCTIONS 16
#define HIDDEN __attribute__((visibility("hidden")))

/* The assembler makes the code, which is then copied to where no file describes it. */
#define GENERATED(name, text)                                                           \
	extern HIDDEN const uint32_t name[], name##_end[];                              \
	__asm__(".pushsection .rodata; .balign 4; " #name ":" text "; " #name "_end:\n" \
		".popsection")
#define SIZE_OF(name) ((size_t)((const char *)name##_end - (const char *)(name)))
#define CALL_GENERATED(name, callee) call_generated(name, SIZE_OF(name), callee)

/* As CPython's perf trampoline. */
GENERATED(with_record,
	  "stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret");
/* As HotSpot's methods, where x29 is a register like any other, and which poll as they return. */
GENERATED(without_record, "sub sp, sp, 48; stp x29, x30, [sp, 32]; blr x0;"
			  "ldp x29, x30, [sp, 32]; add sp, sp, 48;"
			  "ldr x8, [sp]; cmp sp, x8; b.hi 1f; 1: ret");
/* As V8's functions, which remove a number of arguments. */
GENERATED(with_arguments, "stp x29, x30, [sp, -16]!; mov x29, sp; stp xzr, xzr, [sp, -16]!; blr x0;"
			  "ldur x1, [x29, -8]; mov sp, x29; ldp x29, x30, [sp], 16;"
			  "add sp, sp, x1, lsl 3; ret");
/* As an interpreter: no exit can be found, and the record is at the bottom of the frame. */
GENERATED(with_dispatch, "stp x29, x30, [sp, -48]!; mov x29, sp; stp xzr, xzr, [sp, -16]!; blr x0;"
			 "ldur x1, [x29, -8]; adr x9, 1f; br x9;"
			 "1: mov sp, x29; ldp x29, x30, [sp], 48; ret");
GENERATED(signed_return, "hint 25; stp x29, x30, [sp, -32]!; mov x29, sp; blr x0;"
			 "ldp x29, x30, [sp], 32; hint 29; ret");
GENERATED(tail_call, "stp x19, x30, [sp, -16]!; mov x19, x0; blr x0; mov x1, x19;"
		     "ldp x19, x30, [sp], 16; br x1");
GENERATED(leaf, "sub sp, sp, 32; str xzr, [sp]; add sp, sp, 32; ret");

static void walks_through_generated_code(void **state)
{
	(void)state;
	CALL_GENERATED(with_record, take_snapshot);
	assert_walks_through_generated_code(1);
	CALL_GENERATED(without_record, take_snapshot);
	assert_walks_through_generated_code(1);
	CALL_GENERATED(with_arguments, take_snapshot);
	assert_walks_through_generated_code(1);
	CALL_GENERATED(with_dispatch, take_snapshot);
	assert_walks_through_generated_code(1);
	CALL_GENERATED(signed_return, take_snapshot);
	assert_walks_through_generated_code(1);
}

static void does_not_follow_an_ancestors_frame_pointer(void **state)
{
	(void)state;
	CALL_GENERATED(without_record, take_snapshot);
	assert_walks_through_generated_code(1);
	assert_int_equal(unwind_without_live_code(), CAUSE_NO_UNWIND_INFO);
	assert_int_equal(frames.count, 2);
}

static void a_leftover_raises_a_doubt_that_the_code_settles(void **state)
{
	(void)state;
	CALL_GENERATED(with_dispatch, take_snapshot);
	assert_walks_through_generated_code(1);
	assert_int_equal(unwind_without_live_code(), CAUSE_NONE);
	overwrite(frames.items[1].stack_low, (uint64_t)true_return_address);
	assert_walks_through_generated_code(1);
	assert_int_equal(unwind_without_live_code(), CAUSE_NO_UNWIND_INFO);
	assert_int_equal(frames.count, 2);
}

static void do_nothing(void)
{
}

static void snapshot_at_trap(int number, siginfo_t *info, void *interrupted)
{
	(void)number, (void)info;
	((ucontext_t *)interrupted)->uc_mcontext.pc += sizeof(uint32_t);
	take_registers(interrupted);
}

static void trap_before(const uint32_t *code, size_t size, size_t stage)
{
	struct sigaction action = { .sa_sigaction = snapshot_at_trap, .sa_flags = SA_SIGINFO };
	uint32_t words[MAX_INSTRUCTIONS];

	memcpy(words, code, stage * sizeof(*code));
	words[stage] = BREAKPOINT;
	memcpy(words + stage + 1, code + stage, size - stage * sizeof(*code));
	sigaction(SIGTRAP, &action, NULL);
	call_generated(words, size + sizeof(*code), do_nothing);
	/* A breakpoint would end a trace, so it becomes a nop. */
	((uint32_t *)own_stack.registers[REGISTER_PC])[-1] = WORD_NOP;
}

static void assert_walks_from_every_stage(const uint32_t *code, size_t size)
{
	assert_in_range(size / sizeof(*code), 1, MAX_INSTRUCTIONS - 1);
	for (size_t stage = 0; stage < size / sizeof(*code); stage++) {
		trap_before(code, size, stage);
		assert_walks_through_generated_code(0);
	}
}

static void walks_from_every_stage_of_a_generated_function(void **state)
{
	(void)state;
	assert_walks_from_every_stage(with_record, SIZE_OF(with_record));
	assert_walks_from_every_stage(without_record, SIZE_OF(without_record));
	assert_walks_from_every_stage(with_arguments, SIZE_OF(with_arguments));
	assert_walks_from_every_stage(signed_return, SIZE_OF(signed_return));
	assert_walks_from_every_stage(tail_call, SIZE_OF(tail_call));
	assert_walks_from_every_stage(leaf, SIZE_OF(leaf));
}

static void an_unreadable_leaf_does_not_lose_its_caller(void **state)
{
	(void)state;
	trap_before(leaf, SIZE_OF(leaf), 0);
	assert_int_equal(unwind_without_live_code(), CAUSE_NO_UNWIND_INFO);
	assert_int_equal(frames.count, 1);
}

static void frame_pointers_lead_to_the_root(void **state)
{
	(void)state;
	take_snapshot();
	assert_int_equal(unwind_by_frame_pointers(), CAUSE_NONE);
	assert_int_equal(frames.count, own_stack.expected_count + 1);
	assert_callers_match(own_stack.expected_count);
}

static void frame_pointers_take_the_caller_of_a_leaf_from_x30(void **state)
{
	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);

	(void)state;
	take_snapshot();

	uint64_t caller = own_stack.registers[REGISTER_PC];
	own_stack.registers[REGISTER_LR] = caller;
	own_stack.registers[REGISTER_PC] = (uint64_t)dlsym(libc, "getpid");
	dlclose(libc);
	assert_int_equal(unwind_by_frame_pointers(), CAUSE_NONE);
	assert_int_equal(frames.items[1].pc + 1, caller);
	assert_int_equal(frames.items[2].pc + 1, own_stack.expected[0]);
}

static void snapshot_in_handler(int number)
{
	(void)number;
	take_snapshot();
	__asm__ volatile("");
}

static void frame_pointers_show_what_a_signal_frame_hides(void **state)
{
	(void)state;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = snapshot_in_handler }, NULL);
	raise(SIGUSR1);
	assert_int_equal(unwind_by_frame_pointers(), CAUSE_NONE);
	assert_true(frames.items[2].is_signal_frame);
	assert_int_equal(frames.items[3].pc, 0);
	assert_int_equal(frames.items[4].pc + 1, own_stack.expected[3]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(walks_through_generated_code),
		cmocka_unit_test(does_not_follow_an_ancestors_frame_pointer),
		cmocka_unit_test(a_leftover_raises_a_doubt_that_the_code_settles),
		cmocka_unit_test(walks_from_every_stage_of_a_generated_function),
		cmocka_unit_test(an_unreadable_leaf_does_not_lose_its_caller),
		cmocka_unit_test(frame_pointers_lead_to_the_root),
		cmocka_unit_test(frame_pointers_take_the_caller_of_a_leaf_from_x30),
		cmocka_unit_test(frame_pointers_show_what_a_signal_frame_hides),
	};

	return cmocka_run_group_tests(tests, open_modules, close_modules);
}
