#pragma once

/* Puts kernel, native and managed frames into true call order. */

#include "stack/placement.h"

typedef VECTOR(site_id) site_list;

/* What was found out about a thread at one moment. */
struct layers {
	const struct sample *sample;
	const native_frames *natives;
	const runtime_calls *calls; /* those of the native frames; may be NULL if there are none */
	enum cause native_cause;
	bool natives_have_extents;
	struct managed_stack managed;
};

/* A zeroed one is ready. */
struct merger {
	site_list stack;  /* the result, innermost first */
	cause_set causes; /* those whose markers are in it */

	site_list native_sites;
	VECTOR(struct managed_run) runs;
};

/* Only the layers that are `wanted` go into the result. False without memory. */
MUST_USE bool merger_merge(struct merger *merger, struct sites *sites, const struct layers *layers,
			   layer_set wanted);

void merger_clear(struct merger *merger);
