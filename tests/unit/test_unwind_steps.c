/* Single-steps real code, and at every instruction compares a walk with backtrace(). */

#include "unit.h"

#include <execinfo.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>

#include "own_stack.h"

#define TRAP_FLAG 0x100

static struct {
	size_t steps, whole, wrong;
} score;
static volatile sig_atomic_t is_stepping;

static bool is_start_of(void *const *expected, size_t count)
{
	for (size_t i = 0; i < frames.count; i++) {
		if (i == count || frames.items[i].pc + (i > 0) != (uint64_t)expected[i])
			return false;
	}
	return true;
}

static void check_step(int number, siginfo_t *info, void *interrupted)
{
	greg_t *registers = ((ucontext_t *)interrupted)->uc_mcontext.gregs;
	void *found[MAX_FRAMES];
	size_t count = backtrace(found, MAX_FRAMES);
	size_t first = 0;

	(void)number, (void)info;
	registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
	while (first < count && found[first] != (void *)registers[REG_RIP])
		first++;
	take_registers(interrupted);

	bool is_whole = unwind(MAX_FRAMES) == CAUSE_NONE;
	score.steps++;
	score.whole += is_whole;
	score.wrong += !is_start_of(found + first, count - first) ||
		       (is_whole && frames.count != count - first);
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

static void erase_tables(struct own_module *module)
{
	AUTO_CLOSE int fd = open(module->path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	GElf_Shdr header;

	assert_int_equal(fstat(fd, &status), 0);

	AUTO_FREE uint8_t *bytes = malloc(status.st_size);
	assert_int_equal(read(fd, bytes, status.st_size), status.st_size);
	if (image_section(module->image, ".eh_frame", &header))
		memset(bytes + header.sh_offset, 0, header.sh_size);
	cfi_free(module->cfi);
	image_free(module->image);
	assert_ok(image_from_memory(bytes, status.st_size, module->path, &module->image));
	module->cfi = cfi_new(module->image);
}

static void machine_code_gives_no_wrong_frame(void **state)
{
	(void)state;
	for (size_t i = 0; i < module_count; i++)
		erase_tables(&modules[i]);
	step_through_work();
	assert_int_equal(score.wrong, 0);
	assert_in_range(score.whole, score.steps * 95 / 100, score.steps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_are_right_at_every_instruction),
		cmocka_unit_test(machine_code_gives_no_wrong_frame),
	};

	return cmocka_run_group_tests(tests, open_modules, close_modules);
}
