#include "native/symbols/cold_parts.h"

#include "native/exits.h"
#include "native/unwind/frame_program.h"

struct candidate {
	struct image_symbol owner; /* zeroed if it proved not to be */
	bool is_checked;
};

/* A compiler writes the entry of a cold part right after that of its function. */
static void list_candidates(struct cold_parts *parts, const struct method_tables *methods,
			    struct frame_table *frames)
{
	parts->is_listed = true;
	table_for_each(const char *, name, &methods->functions) {
		uint64_t start = *(const uint64_t *)table_key(name);
		struct frame_entry function, next;

		if (!frame_table_find(frames, start, &function) ||
		    function.function.address != start ||
		    !frame_table_next(frames, &function, &next))
			continue;

		struct candidate *candidate =
			table_ensure(&parts->candidates, &next.function.address, sizeof(start),
				     sizeof(*candidate));
		if (candidate)
			candidate->owner = function.function;
	}
}

static bool jumps_into(const struct image *image, struct image_symbol function,
		       struct image_symbol part)
{
	branches exits = { 0 };
	bool jumps = false;

	exits_find(image, function, &exits);
	vector_for_each(branch, &exits)
		jumps |= !branch->is_call && branch->target - part.address < part.size;
	vector_free(&exits);
	return jumps;
}

uint64_t cold_parts_owner(struct cold_parts *parts, const struct method_tables *methods,
			  struct frame_table *frames, const struct image *image,
			  const struct frame_entry *part)
{
	struct unwind_rule rule = { 0 };

	frame_program_run(part, part->function.address, &rule);
	if (rule.kind != RULE_STATED || !rule_continues_frame(&rule))
		return 0;
	if (!parts->is_listed)
		list_candidates(parts, methods, frames);

	struct candidate *candidate =
		table_find(&parts->candidates, &part->function.address, sizeof(uint64_t));
	if (!candidate)
		return 0;
	if (!candidate->is_checked && !jumps_into(image, candidate->owner, part->function))
		candidate->owner = (struct image_symbol){ 0 };
	candidate->is_checked = true;
	return candidate->owner.address;
}

void cold_parts_clear(struct cold_parts *parts)
{
	table_clear(&parts->candidates);
}
