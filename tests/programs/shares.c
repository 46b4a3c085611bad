/* Work whose shares of time are known. usage: shares SCENE RATE SECONDS
 *
 * It prints "ready" and plays the scene after a line of input. RATE is in beats a second. A scene
 * that only sleeps lasts for SECONDS, and any other for that much CPU time. Then it prints a line
 * for each part, with the seconds on its threads' CPU clocks and on the wall clock, and "done". It
 * ends with its input.
 *
 *   halves     `first` and `second` each compute for half of every beat, by the wall clock
 *   sliver     the same, but `first` has only a tenth
 *   naps       they each sleep for half of every beat
 *   pulse      `first` computes for a quarter of every beat, and `second` sleeps for the rest
 *   bursts     `first` and `second` compute and `third` sleeps, for very uneven times
 *   threads    every beat a thread computes in `first`, and then another in `second`
 *   processes  the same with children */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000L

struct step {
	int part;
	void (*act)(long end);
	long end;
};

/* Shared with children. Only one thread at a time adds to it. */
static struct spent {
	long cpu;
	long wall;
} * spent;

static long period;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void spin_until(long end)
{
	while (now(CLOCK_MONOTONIC) < end)
		;
}

static void sleep_until(long end)
{
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ end / SECOND, end % SECOND }, NULL);
}

static void spin_for(long cpu)
{
	for (cpu += now(CLOCK_THREAD_CPUTIME_ID); now(CLOCK_THREAD_CPUTIME_ID) < cpu;)
		spin_until(now(CLOCK_MONOTONIC) + 20000);
}

/* A part reads its own clocks, since a thread is often preempted as it reads its CPU clock. */
#define PART(name)                                                           \
	__attribute__((noipa)) static void name(const struct step *step)     \
	{                                                                    \
		long wall = now(CLOCK_MONOTONIC);                            \
		long cpu = now(CLOCK_THREAD_CPUTIME_ID);                     \
                                                                             \
		step->act(step->end);                                        \
		spent[step->part].cpu += now(CLOCK_THREAD_CPUTIME_ID) - cpu; \
		spent[step->part].wall += now(CLOCK_MONOTONIC) - wall;       \
	}

PART(first)
PART(second)
PART(third)

static void (*const parts[])(const struct step *) = { first, second, third };
static const char *const names[] = { "first", "second", "third" };

static void *take(void *step)
{
	parts[((struct step *)step)->part](step);
	return NULL;
}

static void split_beat(void (*one)(long), long divisor, void (*other)(long))
{
	long start = now(CLOCK_MONOTONIC) / period * period;

	take(&(struct step){ 0, one, start + period / divisor });
	take(&(struct step){ 1, other, start + period });
}

static void halves(void)
{
	split_beat(spin_until, 2, spin_until);
}

static void sliver(void)
{
	split_beat(spin_until, 10, spin_until);
}

static void naps(void)
{
	split_beat(sleep_until, 2, sleep_until);
}

static void pulse(void)
{
	split_beat(spin_until, 4, sleep_until);
}

/* From a 16th of a beat to four beats. */
static long uneven(void)
{
	return (period / 16) << (random() % 7);
}

static void bursts(void)
{
	take(&(struct step){ 0, spin_for, uneven() });
	take(&(struct step){ 1, spin_for, uneven() / 3 });
	take(&(struct step){ 2, sleep_until, now(CLOCK_MONOTONIC) + uneven() });
}

static void threads(void)
{
	for (int part = 0; part < 2; part++) {
		struct step step = { part, spin_for, period / (part ? 2 : 4) };
		pthread_t thread;

		if (pthread_create(&thread, NULL, take, &step) != 0)
			exit(1);
		pthread_join(thread, NULL);
	}
	sleep_until((now(CLOCK_MONOTONIC) / period + 1) * period);
}

static void processes(void)
{
	for (int part = 0; part < 2; part++) {
		if (fork() == 0) {
			take(&(struct step){ part, spin_for, period / (part ? 2 : 4) });
			_exit(0);
		}
		wait(NULL);
	}
	sleep_until((now(CLOCK_MONOTONIC) / period + 1) * period);
}

static const struct scene {
	const char *name;
	void (*beat)(void);
} scenes[] = { { "halves", halves },      { "sliver", sliver }, { "naps", naps },
	       { "pulse", pulse },        { "bursts", bursts }, { "threads", threads },
	       { "processes", processes } };

static long played(const struct scene *scene)
{
	return scene->beat == naps ? spent[0].wall + spent[1].wall : spent[0].cpu + spent[1].cpu;
}

int main(int count, char **arguments)
{
	const struct scene *scene = NULL;

	for (size_t i = 0; count == 4 && i < sizeof(scenes) / sizeof(*scenes); i++)
		scene = strcmp(arguments[1], scenes[i].name) ? scene : &scenes[i];
	spent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (!scene || spent == MAP_FAILED)
		return 2;
	period = SECOND / atol(arguments[2]);
	prctl(PR_SET_TIMERSLACK, 1);
	setlinebuf(stdout);
	puts("ready");
	getchar();
	while (played(scene) < atof(arguments[3]) * SECOND)
		scene->beat();
	for (int part = 0; part < 3 && spent[part].wall; part++)
		printf("%s %f %f\n", names[part], 1e-9 * spent[part].cpu, 1e-9 * spent[part].wall);
	puts("done");
	while (getchar() != EOF)
		;
	return 0;
}
