#pragma once

/* Reading one coroutine or generator: its state, its position and what it awaits. Up to 3.10 it
 * points to a frame object, and from 3.11 its frame is a part of it. */

#include "python/objects/object.h"

enum await_state {
	AWAIT_NOT_STARTED,
	AWAIT_SUSPENDED,
	AWAIT_RUNNING,
	AWAIT_FINISHED,
	AWAIT_OPAQUE, /* the outermost link is, so its state is not known */
};

struct await_link {
	uint64_t frame;   /* 0 for an opaque link */
	uint64_t code;    /* or the type of an opaque link; 0 for a marker, whose cause is next */
	int64_t position; /* bytes into the bytecode */
};

struct generator_view {
	enum await_state state;
	struct await_link link; /* only its `frame` while it runs */
	uint64_t awaited;       /* 0 unless it is suspended in an `await` or a `yield from` */
};

/* False if it cannot be read. */
bool generator_look_at(struct object_reader *reader, const struct object *generator,
		       struct generator_view *view);

/* The link for any frame, and the frame that called it or 0. False also for an entry frame. */
bool await_link_read(struct object_reader *reader, uint64_t address, struct await_link *link,
		     uint64_t *caller);
