/* Single-steps a program, and at every instruction compares a walk with the true callers.
 *
 * usage: test_unwind_steps [all|bare|loaded ADDRESSES PER_MILLE COMMAND...]
 *
 * `bare` hides all tables, and `loaded` skips the dynamic loader's start. At least that many
 * addresses must be visited, and that share of the walks must be whole.
 */

#include "../unit.h"

#include "../step_score.h"

static char *usual_command[] = { (char[]){ "/bin/true" }, NULL };
static char **command = usual_command;
static struct demand demand = { STEP_AFTER_LOADING, 300, 1000 };

static void walks_are_right_at_every_instruction(void **state)
{
	(void)state;
	assert_steps_unwind(command, command[0], demand);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		walks_are_right_at_every_instruction) };

	if (count > 4) {
		demand = (struct demand){ equals(arguments[1], "bare")     ? STEP_WITHOUT_TABLES
					  : equals(arguments[1], "loaded") ? STEP_AFTER_LOADING
									   : STEP_ALL,
					  strtoul(arguments[2], NULL, 10),
					  strtoul(arguments[3], NULL, 10) };
		command = arguments + 4;
	}
	return cmocka_run_group_tests(tests, open_modules, close_modules);
}
