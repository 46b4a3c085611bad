#pragma once

/* The stream delivers all that the kernel reports, in time order: changes of processes, code
 * objects and samples. */

#include "capture/change_queue.h"
#include "capture/programs.h"
#include "capture/sample.h"

struct stream;

struct stream_sink {
	void (*on_change)(void *context, const struct process_change *change);
	void (*on_code)(void *context, const struct code_copy *code);
	void (*on_sample)(void *context, const struct sample *sample);
	void *context;
};

/* `programs` and `changes` must outlive the stream. Others may add to the queue between
 * drains. */
MUST_USE struct error *stream_open(struct programs *programs, struct change_queue *changes,
				   struct stream **out);

/* Accepts NULL. */
void stream_free(struct stream *stream);

/* Readable when there is news, or a buffer is filling up. Samples alone do not make it so. */
int stream_fd(const struct stream *stream);

/* Hands what has arrived to the sink. It returns within a bounded time even if samples come faster
 * than the sink takes them; the result says whether it caught up. */
bool stream_drain(struct stream *stream, const struct stream_sink *sink);
