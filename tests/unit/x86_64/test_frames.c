/* Unwinds this program's own stacks through generated code, and by frame pointers. */

#include "../unit.h"

#include <dlfcn.h>
#include <signal.h>

#include "../own_stack.h"

#define CALL_GENERATED(bytes, callee) call_generated(bytes, sizeof(bytes) - 1, callee)

static void a_looping_frame_pointer_ends_the_walk(void **state)
{
	(void)state;
	take_snapshot();
	overwrite(own_stack.local, own_stack.local);
	assert_int_equal(unwind(MAX_FRAMES), CAUSE_BAD_FRAME);
	assert_int_equal(frames.count, 2);
}

static void walks_through_generated_code_with_a_frame_pointer(void **state)
{
	(void)state;
	/* push %rbp; mov %rsp, %rbp; push $0; push $0; call *%rdi; leave; ret */
	CALL_GENERATED("\x55\x48\x89\xe5\x6a\x00\x6a\x00\xff\xd7\xc9\xc3", take_snapshot);
	assert_walks_through_generated_code(1);
}

static void walks_through_a_perf_trampoline(void **state)
{
	(void)state;
	/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
	CALL_GENERATED("\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3", take_snapshot);
	assert_walks_through_generated_code(1);
}

static void does_not_follow_an_ancestors_frame_pointer(void **state)
{
	(void)state;
	/* push $0, three times; call *%rdi; add $24, %rsp; ret */
	CALL_GENERATED("\x6a\x00\x6a\x00\x6a\x00\xff\xd7\x48\x83\xc4\x18\xc3", take_snapshot);
	assert_walks_through_generated_code(1);
	assert_int_equal(unwind_without_live_code(), CAUSE_NO_UNWIND_INFO);
	assert_int_equal(frames.count, 2);
	assert_int_equal(frames.items[1].stack_high, 0);
}

static void a_leftover_raises_a_doubt_that_the_code_settles(void **state)
{
	(void)state;
	/* push %rbp; mov %rsp, %rbp; push $0; push $0; call *%rdi; leave; ret */
	CALL_GENERATED("\x55\x48\x89\xe5\x6a\x00\x6a\x00\xff\xd7\xc9\xc3", take_snapshot);
	assert_int_equal(unwind_without_live_code(), CAUSE_NONE);
	overwrite(frames.items[1].stack_low + 8, (uint64_t)true_return_address);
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
	take_registers(interrupted);
}

static void walks_from_every_stage_of_a_generated_function(void **state)
{
	/* Each has `~` between its instructions, where an int3 is put in turn. */
	static const char *const functions[] = {
		/* push %rbp; mov %rsp, %rbp; pop %rbp; ret */
		"~\x55~\x48\x89\xe5~\x5d~\xc3",
		/* push %rbp; sub $48, %rsp; xor %ebp, %ebp; add $48, %rsp; pop %rbp; ret */
		"~\x55~\x48\x83\xec\x30~\x31\xed~\x48\x83\xc4\x30~\x5d~\xc3",
		/* pop %rax; push %rax; push %rbp; mov %rsp, %rbp; push %rdi; leave; ret */
		"~\x58~\x50~\x55~\x48\x89\xe5~\x57~\xc9~\xc3",
		/* mov %rdi, -16(%rsp); push %rbx; pop %rbx; jmp *-16(%rsp) */
		"~\x48\x89\x7c\x24\xf0~\x53~\x5b~\xff\x64\x24\xf0",
	};
	struct sigaction action = { .sa_sigaction = snapshot_at_trap, .sa_flags = SA_SIGINFO };

	(void)state;
	sigaction(SIGTRAP, &action, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		for (const char *stage = functions[i]; (stage = strchr(stage, '~')); stage++) {
			char bytes[32];
			size_t size = 0;

			for (const char *at = functions[i]; *at; at++) {
				if (*at != '~' || at == stage)
					bytes[size++] = at == stage ? '\xcc' : *at;
			}
			call_generated(bytes, size, do_nothing);
			assert_walks_through_generated_code(0);
		}
	}
}

static void frame_pointers_end_at_a_library_without_them(void **state)
{
	(void)state;
	take_snapshot();
	assert_int_equal(unwind_by_frame_pointers(), CAUSE_FRAME_POINTERS);
	assert_int_equal(frames.count, 3); /* the last is cmocka's */
	assert_callers_match(2);
}

static void frame_pointers_show_where_they_skip(void **state)
{
	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);

	(void)state;
	take_snapshot();
	own_stack.registers[REGISTER_PC] = (uint64_t)dlsym(libc, "getpid");
	dlclose(libc);
	unwind_by_frame_pointers();
	assert_int_equal(frames.items[1].pc, 0);
	assert_int_equal(frames.items[2].pc + 1, own_stack.expected[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_looping_frame_pointer_ends_the_walk),
		cmocka_unit_test(walks_through_generated_code_with_a_frame_pointer),
		cmocka_unit_test(walks_through_a_perf_trampoline),
		cmocka_unit_test(does_not_follow_an_ancestors_frame_pointer),
		cmocka_unit_test(a_leftover_raises_a_doubt_that_the_code_settles),
		cmocka_unit_test(walks_from_every_stage_of_a_generated_function),
		cmocka_unit_test(frame_pointers_end_at_a_library_without_them),
		cmocka_unit_test(frame_pointers_show_where_they_skip),
	};

	return cmocka_run_group_tests(tests, open_modules, close_modules);
}
