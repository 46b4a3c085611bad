#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>

#include "bpf/kernel_code.h"
#include "capture/deadlock.h"

static void kernels_are_judged_by_their_true_version(void **state)
{
	static const struct {
		const char *release, *version;
		enum deadlock_verdict verdict;
	} kernels[] = {
		{ "6.1.36", "#1 SMP", DEADLOCK_FIXED },
		{ "6.1.300-custom", "#1 SMP", DEADLOCK_FIXED },
		{ "6.3.10", "#1 SMP", DEADLOCK_FIXED },
		{ "6.4-rc1", "#1 SMP", DEADLOCK_FIXED },
		{ "6.12.9+bpo-amd64", "#1 SMP Debian 6.12.9-1~bpo12+1", DEADLOCK_FIXED },
		{ "10.0.0", "#1 SMP", DEADLOCK_FIXED },
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)",
		  DEADLOCK_FIXED },
		{ "6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", DEADLOCK_POSSIBLE },
		{ "6.1.0-99-generic", "#99-Ubuntu", DEADLOCK_POSSIBLE },
		{ "6.1.35", "#1 SMP", DEADLOCK_POSSIBLE },
		{ "6.2.16", "#1 SMP", DEADLOCK_POSSIBLE },
		{ "6.3.9", "#1 SMP", DEADLOCK_POSSIBLE },
		{ "6.0.19", "#1 SMP", DEADLOCK_POSSIBLE },
		{ "5.19.0", "#1 SMP", DEADLOCK_POSSIBLE },
		{ "5.18.19", "#1 SMP", DEADLOCK_NO_LOCK },
		{ "5.15.300", "#1 SMP", DEADLOCK_NO_LOCK },
		{ "5.14.0-503.11.1.el9_5.x86_64", "#1 SMP PREEMPT_DYNAMIC", DEADLOCK_NO_LOCK },
		{ "", "Debian ", DEADLOCK_NO_LOCK },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		if (deadlock_by_number(kernels[i].release, kernels[i].version) !=
		    kernels[i].verdict)
			fail_msg("%s was misjudged", kernels[i].release);
	}
}

/* The three ages of the kernel's check, as this machine's compiler translates them. The linker
 * tells where each one's section begins and ends. */

struct task {
	char before[2836];
	int neighbour;
	int pagefault_disabled;
};

#define KERNEL_FUNCTION(name)                                           \
	extern const char name##_start[] __asm__("__start_in_" #name);  \
	extern const char name##_end[] __asm__("__stop_in_" #name);     \
	__attribute__((used, noinline, section("in_" #name),            \
		       no_sanitize("address", "undefined"))) static int \
	name(const volatile struct task *task)

KERNEL_FUNCTION(locker)
{
	return task->before[0];
}

KERNEL_FUNCTION(early)
{
	return task->neighbour;
}

KERNEL_FUNCTION(faulty)
{
	return task->neighbour ? 0 : locker(task) + 1;
}

KERNEL_FUNCTION(fixed)
{
	return task->pagefault_disabled ? 0 : locker(task) + 1;
}

static bool read_function(void *is_allowed, struct kernel_code *code)
{
	/* In a kernel that one is far from the check. */
	if (code->address == (uintptr_t)locker_start)
		code->size = 0;
	memcpy(code->bytes, (const void *)code->address, code->size);
	code->fault_depth_offset = offsetof(struct task, pagefault_disabled);
	return *(bool *)is_allowed;
}

PRINTF_LIKE(2) static enum deadlock_verdict judge(bool may_read, const char *format, ...)
{
	AUTO_CLOSE int file = memfd_create("symbols", 0);
	char path[32];
	va_list arguments;

	dprintf(file, "%p T find_vmap_area\n", (const void *)locker_start);
	va_start(arguments, format);
	vdprintf(file, format, arguments);
	va_end(arguments);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return deadlock_by_code(path, read_function, &may_read);
}

#define CHECK "%p T __check_object_size\n"
#define OTHER "%p t other\n"
#define END "%p T _etext\n"
#define START(name) (const void *)name##_start
#define AT(name) START(name), (const void *)name##_end

static void the_code_tells_whether_the_lock_is_taken(void **state)
{
	(void)state;
	assert_int_equal(judge(true, OTHER END, AT(faulty)), DEADLOCK_NO_CHECK);
	assert_int_equal(judge(true, CHECK END, AT(early)), DEADLOCK_NO_LOCK);
	assert_int_equal(judge(true, CHECK END, AT(faulty)), DEADLOCK_POSSIBLE);
	assert_int_equal(judge(true, CHECK END, AT(fixed)), DEADLOCK_FIXED);
}

static void the_call_may_be_in_a_neighbour_of_the_check(void **state)
{
	(void)state;
	assert_int_equal(judge(true, OTHER CHECK END, AT(faulty), (const void *)faulty_end),
			 DEADLOCK_POSSIBLE);
	assert_int_equal(judge(true, CHECK OTHER END, START(faulty), AT(faulty)),
			 DEADLOCK_POSSIBLE);
}

static void without_the_code_only_the_symbols_tell(void **state)
{
#define HIDDEN(type) "0 " type " find_vmap_area\n0 T __check_object_size\n0 T _etext\n"
	(void)state;
	assert_int_equal(judge(false, CHECK END, AT(early)), DEADLOCK_HIDDEN);
	assert_int_equal(judge(true, HIDDEN("T")), DEADLOCK_HIDDEN);
	assert_int_equal(judge(true, HIDDEN("t")), DEADLOCK_UNKNOWN);
	assert_int_equal(judge(true, "1000 T cut_short\n"), DEADLOCK_UNKNOWN);
	assert_int_equal(deadlock_by_code("/nonexistent", read_function, NULL), DEADLOCK_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_are_judged_by_their_true_version),
		cmocka_unit_test(the_code_tells_whether_the_lock_is_taken),
		cmocka_unit_test(the_call_may_be_in_a_neighbour_of_the_check),
		cmocka_unit_test(without_the_code_only_the_symbols_tell),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
