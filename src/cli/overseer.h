#pragma once

/* The overseer is a thread that takes a session's signals and watches its duration, so that both
 * work whatever the main thread is waiting for. It names a wait for a full pipe. A signal that
 * comes when the run is already over ends all waiting: what there is gets written, where that can
 * be. */

#include <pthread.h>

#include "cli/group_signal.h"
#include "collect/collector.h"

/* What the overseer may touch. Any member may be zeroed. */
struct overseen {
	struct collector *collector;
	int output_fd; /* where the result is written as it comes */
	/* Called once when the run is over, to take back what was put into targets. */
	void (*on_over)(void *context);
	void *context;
};

struct overseer {
	/* Set these before it starts. */
	int signal_fd;
	int wake_fd; /* an eventfd, which it writes to after each signal */
	pid_t command;
	const struct group_listener *listener;

	_Atomic uint64_t deadline;
	_Atomic uint64_t over_at; /* 0 while the run goes on */
	_Atomic bool was_signalled;
	_Atomic bool has_cut_output;
	_Atomic bool awaits_command; /* which may take any time */
	_Atomic bool is_stopping;

	pthread_mutex_t lock;
	struct overseen overseen;
	bool has_thread;
	pthread_t thread;
	pthread_t main_thread;
	int command_fd;
	int news_fd;
	bool is_hurried;
	bool has_named_wait;
	uint64_t looked_at;
	uint64_t main_cpu_ns;
	unsigned int stuck_looks;
};

/* Call it from the main thread. */
MUST_USE struct error *overseer_start(struct overseer *overseer);

/* Replaces what it may touch. */
void overseer_entrust(struct overseer *overseer, struct overseen overseen);

void overseer_set_deadline(struct overseer *overseer, uint64_t deadline);

/* Notes that the run is over, unless that is known. */
void overseer_note_end(struct overseer *overseer);

/* Accepts one that has not started. */
void overseer_stop(struct overseer *overseer);
