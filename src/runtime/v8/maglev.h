#pragma once

/* Decoders for what Maglev's code keeps in order to be deoptimised at a call: the frames that the
 * interpreter would have there. In Node 24 that is its only record of lines and inlined calls. The
 * bytes are not trusted. */

#include "base/cursor.h"
#include "runtime/v8/build.h"

#define V8_SAFEPOINTS_HEAD_BYTES 16

/* One of the interpreter's frames. */
struct v8_translated_frame {
	int64_t literal; /* of its function */
	int64_t bytecode_offset;
};

/* The size of a table of safepoints, from its head. */
size_t v8_safepoints_size(struct cursor head);

/* The number of the exit to the deoptimiser for a call that returns to `offset`, also if it was
 * made to return to that exit. -1 if there is none. */
int64_t v8_safepoints_find_exit(struct cursor table, uint64_t offset);

/* The frames of the translation at `start`, outermost first. Gives how many; 0 if it is damaged or
 * has more than there is room for. */
size_t v8_translation_frames(const struct v8_code_layout *layout, struct cursor translations,
			     uint64_t start, struct v8_translated_frame *frames, size_t room);
