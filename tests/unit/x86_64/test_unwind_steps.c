/* Single-steps real code, and at every instruction compares a walk with the true callers:
 * those of backtrace() in this program, and those of the stepper in others. */

#include "../unit.h"

#include <execinfo.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <zlib.h>

#include "../step_score.h"
#include "../workshop.h"

#define TRAP_FLAG 0x100

static volatile sig_atomic_t is_stepping;

static void check_step(int number, siginfo_t *info, void *interrupted)
{
	greg_t *registers = ((ucontext_t *)interrupted)->uc_mcontext.gregs;
	void *found[MAX_FRAMES];
	size_t count = backtrace(found, MAX_FRAMES);
	static uint64_t pcs[MAX_FRAMES];
	static size_t depth;
	size_t first = 0;

	(void)number, (void)info;
	registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
	while (first < count && found[first] != (void *)registers[REG_RIP])
		first++;
	for (size_t i = first; i < count; i++)
		pcs[i - first] = (uint64_t)found[i] - (i > first);
	/* backtrace() finds no caller in the padding that glibc 2.41's __memcpy_chk runs through,
	 * which has no table. The callers are then those of the step before. */
	if (count - first != 1)
		depth = count - first;
	take_registers(interrupted);
	score_walk(pcs, depth);
}

static int compare(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* None of it allocates, which the handler does. */
static void do_varied_work(void)
{
	char words[8][32];
	struct tm date = { .tm_year = 100, .tm_mday = 1 };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		snprintf(words[i], sizeof(words[i]), "%zu.%x", i * 2654435761U % 1000, 1U << i);
	snprintf(words[0], sizeof(words[0]), "%g", strtod(words[1], NULL));
	strftime(words[2], sizeof(words[2]), "%d %b %Y", &date);
	qsort(words, ARRAY_SIZE(words), sizeof(words[0]), compare);
	assert_int_equal(fnmatch("*[0-9].*", "release-7.3", 0), 0);
	crc32(0, (const uint8_t *)words[4], strlen(words[4]));
}

static void step_through_work(void)
{
	struct sigaction action = { .sa_sigaction = check_step, .sa_flags = SA_SIGINFO };

	/* Whatever is set up on first use must not be set up in the handler. */
	do_varied_work();
	take_snapshot();
	memset(&score, 0, sizeof(score));
	sigaction(SIGTRAP, &action, NULL);
	is_stepping = true;
	__asm__ volatile("int3" ::: "memory");
	do_varied_work();
	is_stepping = false;
	assert_true(score.steps > 10000);
}

static void tables_are_right_at_every_instruction(void **state)
{
	(void)state;
	step_through_work();
	assert_int_equal(score.wrong, 0);
	assert_int_equal(score.whole, score.steps);
}

static void machine_code_gives_no_wrong_frame(void **state)
{
	(void)state;
	for (size_t i = 0; i < module_count; i++)
		erase_tables(&modules[i]);
	step_through_work();
	assert_int_equal(score.wrong, 0);
	assert_in_range(score.whole, score.steps * 999 / 1000, score.steps);
}

static void assert_unwinds(struct workshop *workshop, const char *build, struct demand demand)
{
	char program[sizeof(workshop->path) + sizeof("/program")];

	workshop_run(workshop, "PROGRAMS=$SOURCES/..; %s -s -o program", build);
	snprintf(program, sizeof(program), "%s/program", workshop->path);
	assert_steps_unwind((char *[]){ program, NULL }, build, demand);
}

#define NO_TABLES " -fno-asynchronous-unwind-tables -fno-unwind-tables"
#define TOUR "musl-gcc -O2 -fno-builtin $PROGRAMS/libc_tour.c" NO_TABLES
/* musl-gcc does not know -static-pie. */
#define STATIC_PIE                                                                         \
	" -fPIE -nostartfiles -Wl,-static,-pie,--no-dynamic-linker -static -static-libgcc" \
	" /usr/lib/x86_64-linux-musl/rcrt1.o"

static void static_musl_is_whole(void **state)
{
	assert_unwinds(*state, TOUR " -static", (struct demand){ STEP_ALL, 20000, 999 });
}

static void static_pie_musl_is_whole(void **state)
{
	assert_unwinds(*state, TOUR " -DSHORT" STATIC_PIE, (struct demand){ STEP_ALL, 4000, 999 });
}

static void dynamic_musl_is_whole(void **state)
{
	assert_unwinds(*state, TOUR " -DSHORT", (struct demand){ STEP_ALL, 4000, 999 });
}

#define CONTROL_FLOW(flags) "musl-gcc -static $PROGRAMS/control_flow.c " flags NO_TABLES

static void hidden_exits_are_whole(void **state)
{
	static const char *const builds[] = {
		CONTROL_FLOW("-O0"),
		CONTROL_FLOW("-Os"),
		CONTROL_FLOW("-O2 -fstack-clash-protection -fstack-protector-all"),
		CONTROL_FLOW("-O2 -fno-pie"),
		CONTROL_FLOW("-O2 -fno-omit-frame-pointer -fcf-protection"),
		"clang -O2 -c $PROGRAMS/control_flow.c" NO_TABLES
		"; musl-gcc -static control_flow.o",
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++)
		assert_unwinds(*state, builds[i], (struct demand){ STEP_ALL, 500, 1000 });
}

#define LAZY_CALL(flags) "gcc -O2 -Wl,-z,lazy $PROGRAMS/control_flow.c " flags

static void lazy_binding_is_whole(void **state)
{
	static const char *const builds[] = {
		LAZY_CALL("-fuse-ld=bfd"),
		LAZY_CALL("-fuse-ld=bfd -Wl,-z,ibtplt"),
		LAZY_CALL("-fuse-ld=bfd -Wl,--no-ld-generated-unwind-info"),
		LAZY_CALL("-fuse-ld=gold"),
		LAZY_CALL("-fuse-ld=lld"),
		LAZY_CALL("-fuse-ld=lld -Wl,-z,force-ibt 2>/dev/null"),
		LAZY_CALL("-fuse-ld=mold"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++)
		assert_unwinds(*state, builds[i],
			       (struct demand){ STEP_AFTER_LOADING, 1000, 1000 });
}

int main(void)
{
	const struct CMUnitTest own_tests[] = {
		cmocka_unit_test(tables_are_right_at_every_instruction),
		cmocka_unit_test(machine_code_gives_no_wrong_frame),
	};
	const struct CMUnitTest traced_tests[] = {
		workshop_test(static_musl_is_whole),  workshop_test(static_pie_musl_is_whole),
		workshop_test(dynamic_musl_is_whole), workshop_test(hidden_exits_are_whole),
		workshop_test(lazy_binding_is_whole),
	};
	int failures = cmocka_run_group_tests(own_tests, open_modules, close_modules);

	return failures + cmocka_run_group_tests(traced_tests, open_modules, close_modules);
}
