/* Unwinds this program's own stacks, and compares with the C library's backtrace(). */

#include "unit.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>

#include "base/clock.h"
#include "own_stack.h"
#include "processor.h"
#include "shortage.h"

static int compare_and_snapshot(const void *left, const void *right)
{
	take_snapshot();
	return *(const int *)left - *(const int *)right;
}

static void snapshot_inside_libc(void)
{
	int numbers[] = { 5, 3, 8, 1, 9, 2, 7 };

	qsort(numbers, ARRAY_SIZE(numbers), sizeof(*numbers), compare_and_snapshot);
}

static void walks_through_libc_to_the_entry_point(void **state)
{
	(void)state;
	snapshot_inside_libc();
	assert_whole();
	assert_in_range(frames.items[frames.count - 1].pc - getauxval(AT_ENTRY), 1, 64);
}

static void frames_divide_the_stack_exactly(void **state)
{
	(void)state;
	take_snapshot();
	assert_whole();
	assert_int_equal(frames.items[0].stack_low, own_stack.registers[REGISTER_SP]);
	assert_int_equal(frames.items[0].stack_high, own_stack.cfa);
	assert_int_equal(frames.items[1].stack_high, (uint64_t)__builtin_dwarf_cfa());
	for (size_t i = 1; i < frames.count; i++)
		assert_int_equal(frames.items[i].stack_low, frames.items[i - 1].stack_high);
}

static void *snapshot_in_thread(void *unused)
{
	snapshot_inside_libc();
	return unused;
}

static void walks_a_thread_to_its_start(void **state)
{
	pthread_t thread;

	(void)state;
	assert_int_equal(pthread_create(&thread, NULL, snapshot_in_thread, NULL), 0);
	pthread_join(thread, NULL);
	assert_whole();
}

static void snapshot_in_handler(int number, siginfo_t *info, void *interrupted)
{
	uint64_t registers[REGISTER_COUNT];

	(void)number, (void)info;
	take_snapshot();
	processor_read_context(interrupted, registers);
	copy_stack(1, registers[REGISTER_SP]);
}

static const struct native_frame *walk_from_handler(int flags)
{
	struct sigaction action = { .sa_sigaction = snapshot_in_handler,
				    .sa_flags = SA_SIGINFO | flags };

	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	assert_whole();
	assert_true(frames.items[2].is_signal_frame);
	return &frames.items[2];
}

static void walks_through_a_signal_frame(void **state)
{
	(void)state;
	const struct native_frame *trampoline = walk_from_handler(0);
	assert_int_equal(trampoline->stack_high, trampoline[1].stack_low);
}

static void walks_from_inside_the_signal_return(void **state)
{
	struct native_frame trampoline = *walk_from_handler(0);
	size_t count = frames.count - 2;

	(void)state;
	own_stack.registers[REGISTER_SP] = trampoline.stack_low;
	for (size_t i = 0; i < ARRAY_SIZE(processor_signal_return); i++) {
		own_stack.registers[REGISTER_PC] = trampoline.pc + processor_signal_return[i];
		processor_select_signal_return(own_stack.registers);
		assert_int_equal(unwind(MAX_FRAMES), CAUSE_NONE);
		assert_int_equal(frames.count, count);
		assert_int_equal(frames.items[1].pc, own_stack.expected[2]);
	}
}

static void walks_off_a_signal_stack(void **state)
{
	static uint8_t bytes[COPY_BYTES];
	stack_t previous;

	(void)state;
	sigaltstack(&(stack_t){ .ss_sp = bytes, .ss_size = sizeof(bytes) }, &previous);
	assert_int_equal(walk_from_handler(SA_ONSTACK)->stack_high, 0);
	sigaltstack(&previous, NULL);
}

static void stops_at_its_limits(void **state)
{
	static const uint8_t all_absent[] = { 0xff, 0xff, 0xff };
	struct stack_segment *segment = &own_stack.stack.segments[0];

	(void)state;
	snapshot_inside_libc();
	assert_whole();
	assert_int_equal(unwind(frames.count), CAUSE_NONE);
	assert_int_equal(unwind(4), CAUSE_NATIVE_DEPTH);
	assert_int_equal(frames.count, 4);

	segment->size = frames.items[3].stack_low - segment->start;
	assert_int_equal(unwind(MAX_FRAMES), CAUSE_STACK_LIMIT);
	assert_int_equal(frames.count, 4);
	assert_callers_match(3);

	segment->absent_pages = all_absent;
	assert_int_equal(unwind(MAX_FRAMES), CAUSE_STACK_UNREADABLE);
	assert_int_equal(frames.count, 1);
}

static void an_empty_bitmap_of_absent_pages_is_dropped(void **state)
{
	static const uint8_t bitmap[] = { 0, 0, 0x10 };

	(void)state;
	assert_null(stack_absent_pages(bitmap, 2));
	assert_ptr_equal(stack_absent_pages(bitmap, 3), bitmap);
	assert_null(stack_absent_pages(NULL, 3));
}

/* Stands for a file whose every rule is slow to decode. */
static bool locate_slowly(void *context, uint64_t pc, struct code_place *place)
{
	uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 60 * NS_PER_MS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		continue;
	return own_code.locate(context, pc, place);
}

static void slow_decoding_ends_the_walk(void **state)
{
	const struct code_map slow_code = { .locate = locate_slowly };

	(void)state;
	for (size_t i = 0; i < module_count; i++) {
		cfi_free(modules[i].cfi);
		modules[i].cfi = cfi_new(modules[i].image);
	}
	snapshot_inside_libc();
	assert_int_equal(unwind_stack(own_stack.registers, &own_stack.stack, &slow_code, MAX_FRAMES,
				      &frames),
			 CAUSE_STACK_DROPPED);
	assert_in_range(frames.count, 2, own_stack.expected_count);
	assert_callers_match(frames.count - 1);
	assert_whole();
}

static void replace_in(const struct native_frame *frame, uint64_t value, uint64_t replacement)
{
	for (uint64_t slot = frame->stack_low; slot < frame->stack_high; slot += WORD_BYTES) {
		uint64_t word;

		if (!stack_copy_read(&own_stack.stack, slot, &word) &&
		    strip_signature(word) == value)
			overwrite(slot, replacement);
	}
}

static void a_smashed_return_address_is_not_a_frame(void **state)
{
	const struct {
		uint64_t value;
		enum cause cause;
	} cases[] = {
		{ 0, CAUSE_BAD_FRAME },
		{ 0x4040404040404040, CAUSE_UNMAPPED_CODE },
		{ (uint64_t)take_snapshot + 1, CAUSE_BAD_FRAME },
		{ (uint64_t)take_snapshot + INSTRUCTION_ALIGNMENT, CAUSE_BAD_FRAME },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snapshot_inside_libc();
		assert_whole();
		replace_in(&frames.items[2], frames.items[3].pc + 1, cases[i].value);
		assert_int_equal(unwind(MAX_FRAMES), cases[i].cause);
		assert_int_equal(frames.count, 3);
	}
}

static void a_signal_frame_that_returns_to_itself_ends_the_walk(void **state)
{
	struct native_frame trampoline = *walk_from_handler(0);

	(void)state;
	replace_in(&trampoline, frames.items[3].pc, trampoline.pc);
	replace_in(&trampoline, trampoline.stack_high, trampoline.stack_low);
	assert_int_equal(unwind(MAX_FRAMES), CAUSE_BAD_FRAME);
}

static void garbage_stacks_end_in_order(void **state)
{
	unsigned seed = 1;

	(void)state;
	take_snapshot();
	uint64_t sp = own_stack.registers[REGISTER_SP];
	for (int round = 0; round < 2000; round++) {
		const struct own_module *module = &modules[rand_r(&seed) % module_count];
		uint64_t pc = module->start + rand_r(&seed) % (module->end - module->start);
		uint64_t words[] = {
			pc, sp + rand_r(&seed) % 1024, (uint64_t)generated_code + 1,
			(uint64_t)own_stack.expected[round % own_stack.expected_count]
		};

		own_stack.registers[REGISTER_PC] = words[round % 2 * 2];
		own_stack.registers[REGISTER_FP] = words[1];
		for (int i = 0; i < 16; i++)
			overwrite(sp + rand_r(&seed) % 128 * 8, words[i % ARRAY_SIZE(words)]);
		unwind(MAX_FRAMES);
		assert_in_range(frames.count, 1, MAX_FRAMES);
		vector_for_each(frame, &frames)
			assert_true(!frame->stack_high || frame->stack_high >= frame->stack_low);
	}
}

static sigjmp_buf after_fault;

/* Not by take_snapshot(): the C library's backtrace() would fault in its turn. */
static void snapshot_at_fault(int number)
{
	static ucontext_t context;

	getcontext(&context);
	take_registers(&context);
	siglongjmp(after_fault, number);
}

static NOT_INLINED void call_through(void (*volatile target)(void))
{
	true_return_address = __builtin_return_address(0);
	target(); // NOLINT(clang-analyzer-core.CallAndMessage): the fault is what is tested
	__asm__ volatile("");
}

static void fault_at(void *target)
{
	struct sigaction previous;

	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = snapshot_at_fault }, &previous);
	if (!sigsetjmp(after_fault, true))
		call_through((void (*)(void))target);
	sigaction(SIGSEGV, &previous, NULL);
}

static void walks_from_a_handler_past_a_call_that_led_nowhere(void **state)
{
	void *const targets[] = { NULL, (void *)0x12345678000, &true_return_address };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		fault_at(targets[i]);
		assert_int_equal(unwind(MAX_FRAMES), CAUSE_NONE);
		assert_true(frames.items[1].is_signal_frame);
		assert_int_equal(frames.items[2].pc, targets[i]);
		assert_int_equal(frames.items[4].pc + 1, true_return_address);
	}
}

static void attempt_unwinding(void *context)
{
	(void)context;
	shortage_pause(true);
	vector_free(&frames);
	for (struct own_module *module = modules; module < modules + module_count; module++) {
		cfi_free(module->cfi);
		module->cfi = cfi_new(module->image);
	}
	shortage_pause(false);

	enum cause cause = unwind(MAX_FRAMES);
	assert_true(cause ? is_short_of_memory() : frames.count == own_stack.expected_count + 1);
	assert_callers_match(MAX(frames.count, 1) - 1);
}

static void without_memory_a_walk_is_only_cut_short(void **state)
{
	(void)state;
	take_snapshot();
	assert_true(try_every_shortage(attempt_unwinding, NULL) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(walks_through_libc_to_the_entry_point),
		cmocka_unit_test(frames_divide_the_stack_exactly),
		cmocka_unit_test(walks_a_thread_to_its_start),
		cmocka_unit_test(walks_through_a_signal_frame),
		cmocka_unit_test(walks_from_inside_the_signal_return),
		cmocka_unit_test(walks_off_a_signal_stack),
		cmocka_unit_test(stops_at_its_limits),
		cmocka_unit_test(an_empty_bitmap_of_absent_pages_is_dropped),
		cmocka_unit_test(slow_decoding_ends_the_walk),
		cmocka_unit_test(a_smashed_return_address_is_not_a_frame),
		cmocka_unit_test(a_signal_frame_that_returns_to_itself_ends_the_walk),
		cmocka_unit_test(garbage_stacks_end_in_order),
		cmocka_unit_test(walks_from_a_handler_past_a_call_that_led_nowhere),
		cmocka_unit_test(without_memory_a_walk_is_only_cut_short),
	};

	return cmocka_run_group_tests(tests, open_modules, close_modules);
}
