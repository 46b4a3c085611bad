/* Which sightings are joined into one hold of the GIL. Times are in milliseconds. */
#include "base/clock.h"
#include "record/gil_holds.h"
#include "unit.h"

#define PATIENCE_MS 100

enum act {
	END,
	RUNS,   /* with the GIL */
	SLEEPS, /* with the GIL */
	RELEASED,
	OTHER_RUNS,
	OTHER_WAITS,
};

struct step {
	uint64_t time;
	enum act act;
	uint64_t switches;
	uint64_t sleeps;
};

static struct scene {
	const char *name;
	uint64_t longest;
	struct step steps[5];
} scenes[] = {
	{ "an unbroken run", 20, { { 10, RUNS, 7, 1 }, { 20, RUNS, 7, 1 }, { 30, RUNS, 7, 1 } } },
	{ "a sleep between", 0, { { 10, RUNS, 7, 1 }, { 20, RUNS, 7, 2 } } },
	{ "a switch between", 0, { { 10, RUNS, 7, 1 }, { 20, RUNS, 9, 1 } } },
	{ "no count of switches", 0, { { 10, RUNS, 0, 1 }, { 20, RUNS, 0, 1 } } },
	{ "long unseen", 0, { { 10, RUNS, 7, 1 }, { 900, RUNS, 7, 1 } } },
	{ "seen without it",
	  0,
	  { { 10, RUNS, 7, 1 }, { 20, RELEASED, 0, 1 }, { 30, RUNS, 7, 1 } } },
	{ "another holder", 0, { { 10, RUNS, 7, 1 }, { 20, OTHER_RUNS, 7, 1 } } },
	{ "one sleep", 890, { { 10, SLEEPS, 0, 1 }, { 900, SLEEPS, 0, 1 } } },
	{ "two sleeps", 0, { { 10, SLEEPS, 7, 1 }, { 20, SLEEPS, 7, 2 } } },
	{ "two sleeps with a waiter throughout",
	  895,
	  { { 5, OTHER_WAITS, 7, 1 }, { 10, SLEEPS, 7, 1 }, { 900, SLEEPS, 7, 2 } } },
	{ "a waiter that came between",
	  400,
	  { { 10, SLEEPS, 7, 1 }, { 500, OTHER_WAITS, 7, 1 }, { 900, SLEEPS, 7, 2 } } },
	{ "a waiter for an earlier hold", 0, { { 5, OTHER_WAITS, 6, 1 }, { 900, RUNS, 8, 1 } } },
	{ "a late sample", 10, { { 50, RUNS, 9, 2 }, { 10, RUNS, 7, 1 }, { 60, RUNS, 9, 2 } } },
};

static void check_scene(void **state)
{
	static const struct thread threads[] = { { .tid = 1, .space = 1 },
						 { .tid = 2, .space = 1 } };
	const struct scene *scene = *state;
	struct gil_holds holds = { 0 };

	for (const struct step *step = scene->steps; step->act; step++) {
		bool waits = step->act == OTHER_WAITS;
		struct thread_sample where = {
			.thread = &threads[step->act >= OTHER_RUNS],
			.state = step->act == SLEEPS || waits ? THREAD_SLEEPING : THREAD_RUNNING,
			.gil = { !waits && step->act != RELEASED, waits, step->switches,
				 step->sleeps },
		};

		gil_holds_add(&holds, &(struct sighting){ where, step->time * NS_PER_MS },
			      PATIENCE_MS * NS_PER_MS);
	}

	uint64_t longest = holds.longest.ns;
	gil_holds_clear(&holds);
	assert_int_equal(longest, scene->longest * NS_PER_MS);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(scenes)];

	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++)
		tests[i] = (struct CMUnitTest){ scenes[i].name, check_scene,
						.initial_state = &scenes[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
