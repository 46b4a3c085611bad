#pragma once

/* An attachment is a collector that observes one process, for a caller of the library. */

#include "api/handles.h"
#include "collect/target.h"

struct attachment {
	struct target target;
	struct collector *collector;
	struct label_rules *labels; /* may be filled in before it is opened */
};

/* Fills a zeroed attachment, which needs clearing also after an error. */
MUST_USE struct error *attachment_open(struct attachment *attachment, pid_t pid,
				       enum stacktap_frames frames,
				       const struct capture_options *capture);

MUST_USE struct error *attachment_check_frames(enum stacktap_frames frames);

void attachment_clear(struct attachment *attachment);
