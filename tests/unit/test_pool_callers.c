/* The rule that chooses a pool's caller among the threads of a roll. */

#include "record/pools/callers.h"
#include "unit.h"

#define POOL 1
#define OTHER_POOL 2

/* Threads that were off the CPU, or sampled. A stack's id is ten times its path. */
#define WHOLE(number, at, ...)                                                             \
	{                                                                                  \
		.path = (number), .instruction = (at), .stack = 10 * (number), .traces = { \
			.is_whole = true,                                                  \
			.reaches_python = true,                                            \
			__VA_ARGS__                                                        \
		}                                                                          \
	}
#define RUNNING(number, at, gil)                                                      \
	{                                                                             \
		.path = (number), .instruction = (at), .stack = 1, .holds_gil = (gil) \
	}

static const struct candidate seen[] = {
	WHOLE(2, 102, .inner = POOL),       WHOLE(2, 102, .inner = 0),    WHOLE(3, 103, .inner = 0),
	WHOLE(4, 102, .inner = OTHER_POOL), WHOLE(5, 105, .outer = POOL),
};

static const struct choice {
	const char *name;
	struct candidate threads[2];
	stack_id stack; /* 0 if none is chosen */
} choices[] = {
	{ "one inside", { WHOLE(7, 107, .inner = POOL), WHOLE(8, 108, .inner = OTHER_POOL) }, 70 },
	{ "two inside", { WHOLE(7, 107, .inner = POOL), WHOLE(8, 108, .inner = POOL) }, 0 },
	{ "its own frames beat what was seen",
	  { WHOLE(2, 102, .inner = 0), RUNNING(3, 103, false) },
	  0 },
	{ "beside a callback", { WHOLE(7, 107, .inner = POOL), WHOLE(8, 108, .outer = POOL) }, 0 },
	{ "beside the pool's own thread",
	  { WHOLE(7, 107, .inner = POOL), WHOLE(8, 108, .home = POOL, .outer = POOL) },
	  70 },
	{ "beside another pool's thread",
	  { WHOLE(7, 107, .inner = POOL), WHOLE(8, 108, .home = OTHER_POOL, .inner = POOL) },
	  0 },
	{ "beside a running callback", { WHOLE(7, 107, .inner = POOL), RUNNING(5, 105, true) }, 0 },
	{ "running on a known path", { RUNNING(2, 102, true), RUNNING(3, 103, false) }, 20 },
	{ "running at a known instruction", { RUNNING(9, 102, false), RUNNING(3, 103, false) }, 1 },
	{ "a path that called something else",
	  { RUNNING(4, 102, false), RUNNING(3, 103, false) },
	  0 },
	{ "beside unknown bytecode", { RUNNING(2, 102, false), RUNNING(9, 109, true) }, 20 },
	{ "beside an unknown native call", { RUNNING(2, 102, false), RUNNING(9, 109, false) }, 0 },
	{ "inside, with unreadable frames",
	  { WHOLE(0, 0, .inner = POOL), RUNNING(3, 103, false) },
	  0 },
};

static void chooses_only_a_caller_without_a_rival(void **state)
{
	struct known_calls calls = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(seen); i++)
		known_calls_learn(&calls, &seen[i]);
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		struct candidate caller = { 0 };

		if (known_calls_choose(&calls, choices[i].threads, 2, POOL, &caller) !=
			    !!choices[i].stack ||
		    caller.stack != choices[i].stack)
			fail_msg("%s: got the stack %u", choices[i].name, caller.stack);
	}
	known_calls_clear(&calls);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		chooses_only_a_caller_without_a_rival) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
