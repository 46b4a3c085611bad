#pragma once

/* An errand is work on the archive that runs apart, since the directory may be on a server that has
 * stalled. Whoever waits for it can leave at any time, and the errand then stops at its next file.
 * Few run at once, which bounds their memory. */

#include "export/history/survey.h"
#include "process/worker.h"

/* Quick errands do not wait behind slow ones. */
enum errand_kind {
	ERRAND_OF_SUMMARIES,
	ERRAND_OF_STACKS,
	ERRAND_KIND_COUNT
};

struct errands;

/* The first member of one allocation. Set `kind`, `work` and `clear`, and zero the rest. */
struct errand {
	struct job job;
	enum errand_kind kind;
	/* Touches nothing but the errand and the source. */
	struct error *(*work)(struct errand *errand, const struct history_source *source);
	void (*clear)(struct errand *errand); /* may be NULL */

	struct errands *errands;
	struct error *error;
	_Atomic bool is_cancelled;
	bool has_turn;
};

MUST_USE struct error *errands_new(const struct archive_options *archive,
				   enum service_source source, struct errands **out);

/* Makes all who wait leave, with ESHUTDOWN. No errand_start() may follow. */
void errands_close(struct errands *errands);

/* The CPU time of those that have ended, which this process's clock leaves out. Accepts NULL. */
uint64_t errands_cpu_ns(const struct errands *errands);

/* They last until the last errand has ended. Accepts NULL. */
void errands_release(struct errands *errands);

/* Waits for the errand's turn and then for its end, unless the peer of the socket hangs up first.
 * After an error the errand is gone. Otherwise it keeps its turn until errand_free(). */
MUST_USE struct error *errand_run(struct errands *errands, struct errand *errand, int peer_fd);

/* Starts a short errand without a turn, and does not wait for it. It is dropped if the last one
 * that was started so has not ended. For one thread only. */
void errand_start(struct errands *errands, struct errand *errand);

void errand_free(struct errand *errand);
