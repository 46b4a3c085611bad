#pragma once

/* The feed shares one recording among windows of time that may overlap. The thread that samples
 * only harvests at each window's edges and passes the result on by reference. Merging and shaping
 * are left to the thread that owns the window. */

#include "record/recording.h"
#include "shape/shaping.h"

struct feed;
struct window;

/* `own_mode` is the one that the recording was started in. The arguments must outlive the result.
 */
MUST_USE struct error *feed_new(struct recording *recording, enum recording_mode own_mode,
				const struct shaping *shaping, const struct logger *logger,
				struct feed **out);

/* Has `see` called with each window's profile, on the window's thread and one call at a time. It
 * must be set before a window opens. */
void feed_observe(struct feed *feed, void (*see)(void *context, const struct profile *profile),
		  void *context);

const struct shaping *feed_shaping(const struct feed *feed);

/* As label_rules_keys(), for the recording. */
const char *const *feed_label_keys(const struct feed *feed);

/* Accepts NULL. No window may be left. */
void feed_free(struct feed *feed);

/* These three are for the thread that samples. It calls feed_tend() after each wait, and waits no
 * longer than until the time that this gives, or until feed_fd() is readable. feed_close() comes
 * after recording_stop(), and ends every window with what it has. */
uint64_t feed_tend(struct feed *feed);
int feed_fd(const struct feed *feed);
void feed_close(struct feed *feed);

/* The rest is for any thread. */

struct feed_status {
	struct recording_counts counts;
	uint64_t tended_at;
};

struct feed_status feed_status(struct feed *feed);

enum recording_mode feed_own_mode(const struct feed *feed);

struct window_options {
	enum recording_mode mode; /* any but MODE_CPU needs a collector with `scans_threads` */
	uint64_t length_ns;
	bool repeats; /* without a gap, until the feed closes */
};

MUST_USE struct error *window_open(struct feed *feed, const struct window_options *options,
				   struct window **out);

/* Waits for the window's end. The error's code is ECONNRESET if the peer of the socket `peer_fd`,
 * which may be -1, hangs up first, and ESHUTDOWN if the feed has closed and nothing is left. */
MUST_USE struct error *window_collect(struct window *window, int peer_fd, struct profile **out);

/* Accepts NULL. */
void window_free(struct window *window);
