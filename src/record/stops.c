#include "record/stops.h"

#include <limits.h>
#include <stdio.h>

#define MAX_FILES 1024

static const enum cause causes_of_files[] = { CAUSE_NO_UNWIND_INFO, CAUSE_BAD_FRAME,
					      CAUSE_OTHER_STACK,    CAUSE_UNMAPPED_CODE,
					      CAUSE_FRAME_POINTERS, CAUSE_FILE_UNREADABLE,
					      CAUSE_FILE_STALLED };

/* NULL if it is in no known one. */
static const char *file_of(const struct site *site)
{
	const struct frame *frame = site->frames;

	if (frame && frame->module)
		return frame->module->path;
	if (frame ? equals(frame->name, marker_frame(MARKER_JIT)->name)
		  : site->module->is_generated)
		return marker_frame(MARKER_JIT)->name;
	return frame ? NULL : site->module->path;
}

/* That of the last native frame that was found, leaving aside those of a pool thread's caller. */
static const char *outermost_file(const struct stacks *stacks, stack_id stack)
{
	size_t count;
	const site_id *ids = stacks_sites(stacks, stack, &count);

	for (size_t i = 0; i < count; i++)
		count = ids[i] == MARKER_POOL_THREAD ? i : count;
	while (count--) {
		const struct site *site = sites_get(&stacks->sites, ids[count]);

		if (site->kind == FRAME_NATIVE || ids[count] == MARKER_JIT ||
		    ids[count] == MARKER_UNKNOWN_NATIVE)
			return file_of(site);
	}
	return NULL;
}

void stops_count(struct stops *stops, const struct stacks *stacks, struct stack_result stack,
		 uint64_t samples)
{
	for (size_t i = 0; stack.causes && i < ARRAY_SIZE(causes_of_files); i++) {
		enum cause cause = causes_of_files[i];
		const char *path =
			stack.causes >> cause & 1 ? outermost_file(stacks, stack.id) : NULL;
		char key[PATH_MAX];

		if (!path)
			continue;
		snprintf(key, sizeof(key), "%c%s", cause, path);

		uint64_t *count =
			table_count(&stops->counts) < MAX_FILES
				? table_ensure(&stops->counts, key, strlen(key), sizeof(*count))
				: table_find(&stops->counts, key, strlen(key));
		if (count)
			*count += samples;
	}
}

struct stop stops_commonest(const struct stops *stops, enum cause cause)
{
	struct stop commonest = { 0 };

	table_for_each(uint64_t, count, &stops->counts) {
		const char *key = table_key(count);

		if (*key == (char)cause && *count > commonest.samples)
			commonest = (struct stop){ key + 1, *count };
	}
	return commonest;
}

void stops_clear(struct stops *stops)
{
	table_clear(&stops->counts);
}
