#pragma once

/* A source that replays what a test has written down, on a clock that only the test moves. Every
 * file that its processes map is one small program, whose functions are `compute`, `parse`,
 * `read_file` and `take_lock`. Each is the root of its stack. No process has readable memory. */

#include "base/clock.h"
#include "base/table.h"
#include "process/source.h"
#include "unit.h"
#include "workshop.h"

#define SECONDS(count) ((uint64_t)((count) * (double)NS_PER_SECOND))

/* Where the clock starts, and where a scan of the mappings finds the program's code. */
#define REPLAY_START SECONDS(1000)
#define REPLAY_CODE 0x401000

/* A thread as a scan finds it. Times are in seconds, and count from REPLAY_START. */
struct replayed_thread {
	pid_t pid;
	pid_t tid;
	enum thread_state state;
	const char *function; /* in which it rests, unless it is running */
	double cpu;
	double queued;
	uint64_t sleeps;
	uint64_t preemptions;
	double off_cpu;    /* since it last ran; 0 if unknown */
	double born;       /* 0 for long before */
	uint64_t identity; /* 0 for its id */
	uint64_t thread_state;
	bool is_restless; /* it runs between any two scans */
};

struct replay {
	struct process_source source;
	struct workshop *workshop;
	uint64_t now;
	bool is_blocked;                            /* jobs are given up on */
	bool is_overloaded;                         /* a drain never catches up */
	void (*before_scan)(struct replay *replay); /* called once, by the next scan of threads */
	uint64_t opening_ns;                        /* by which opening a file moves the clock */
	unsigned int opening_count;
	unsigned int job_count;
	unsigned int mapping_scan_count;
	char warnings[1024];
	struct logger logger;

	struct table members; /* by process id */
	uint64_t last_space;
	struct change_queue changes;
	VECTOR(struct sample_record) samples;
	VECTOR(struct replayed_thread) threads;
	uint64_t thread_scan_count;
};

/* The state of a replay_test() is its replay. A collector may take the source over. */
int replay_set_up(void **state);
int replay_tear_down(void **state);
#define replay_test(test) cmocka_unit_test_setup_teardown(test, replay_set_up, replay_tear_down)

/* Moves the clock to that many seconds after REPLAY_START. */
void replay_at(struct replay *replay, double seconds);

/* Gives a process a new space, as BPF does at a fork or an exec. */
uint64_t replay_new_space(struct replay *replay, pid_t pid);

/* These come with the next drain, dated now. */
void replay_change(struct replay *replay, struct process_change change);
void replay_samples(struct replay *replay, pid_t pid, pid_t tid, const char *function,
		    unsigned int count, uint64_t timer_period_ns);

/* Sets what scans find from now on. The threads must be in the order of their ids. */
#define replay_threads(replay, ...)                                            \
	replay_set_threads(replay, (struct replayed_thread[]){ __VA_ARGS__ },  \
			   sizeof((struct replayed_thread[]){ __VA_ARGS__ }) / \
				   sizeof(struct replayed_thread))
void replay_set_threads(struct replay *replay, const struct replayed_thread *threads, size_t count);
