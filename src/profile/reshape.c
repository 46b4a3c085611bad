#include "profile/reshape.h"

#include "profile/frames.h"
#include "profile/groups.h"
#include "profile/query.h"
#include "profile/transfer.h"

/* Each frame is judged once, however many stacks have it. Locations are rebuilt from the stored
 * ones, not from frames, so they keep what a frame has no room for. */
struct reshaper {
	const struct shaping *shaping;
	struct transfer transfer;
	struct profile_frames frames;
	struct pool names;
	struct frame *renamed; /* these two go with frames.all */
	verdict_t *verdicts;
	uint32_t *whole_locations; /* by old id: the new location with all of its frames */
	uint32_t *stacks;          /* by old id */
	VECTOR(verdict_t) kept;    /* of the stack in hand, outermost first */
	frame_list stack;          /* likewise, if shaping makes frames */
	VECTOR(uint32_t) locations;
};

static struct profile_line shape_line(struct reshaper *reshaper, struct profile_line line,
				      size_t index)
{
	const struct frame *before = &reshaper->frames.all.items[index];
	const struct frame *after = &reshaper->renamed[index];
	struct transfer *transfer = &reshaper->transfer;
	bool has_moved = after->file != before->file;

	if (!has_moved && after->name == before->name) {
		line.function = transfer_function(transfer, (uint32_t)line.function);
		return line;
	}

	struct profile_function function = { .start_line = after->start_line };
	function.name = profile_intern_string(transfer->to, after->name);
	function.system_name = profile_intern_string(transfer->to, after->system_name);
	function.file = profile_intern_string(transfer->to, after->file);
	profile_note_cell(transfer->to, (uint32_t)function.file, after->cell);
	return (struct profile_line){ profile_intern_function(transfer->to, &function), after->line,
				      after->column };
}

static size_t count_kept(const verdict_t *kept, size_t count)
{
	size_t total = 0;

	while (count--)
		total += kept[count] != 0;
	return total;
}

/* The location with just the frames that `kept` marks, of which there is at least one. */
static uint32_t shape_location(struct reshaper *reshaper, uint32_t id, const verdict_t *kept)
{
	struct transfer *transfer = &reshaper->transfer;
	const struct profile_location *old = profile_location(transfer->from, id);
	size_t count;
	size_t first = profile_frames_at(&reshaper->frames, id, &count);
	bool is_whole = count_kept(kept, count) == count;

	if (is_whole && reshaper->whole_locations[id])
		return reshaper->whole_locations[id];

	AUTO_FREE struct profile_location *location =
		profile_scratch(transfer->to, sizeof(*old) + count * sizeof(old->lines[0]), 1);
	if (!location)
		return 0;
	location->address = old->address;
	location->is_folded = old->is_folded;
	location->is_in_evaluator = old->is_in_evaluator;
	location->mapping = transfer_mapping(transfer, old->mapping);
	for (size_t i = 0; i < old->line_count; i++) {
		if (kept[count - 1 - i])
			location->lines[location->line_count++] =
				shape_line(reshaper, old->lines[i], first + count - 1 - i);
	}

	uint32_t shaped = profile_intern_location(transfer->to, location);
	if (is_whole)
		reshaper->whole_locations[id] = shaped;
	return shaped;
}

static bool gather_verdicts(struct reshaper *reshaper, const uint32_t *locations, size_t depth)
{
	bool needs_frames = shaping_makes_frames(reshaper->shaping);

	reshaper->kept.count = reshaper->stack.count = 0;
	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(&reshaper->frames, locations[depth], &count);

		if (!vector_append(&reshaper->kept, reshaper->verdicts + first, count) ||
		    (needs_frames &&
		     !vector_append(&reshaper->stack, reshaper->renamed + first, count)))
			return false;
	}
	return true;
}

/* Only a view in which few of the frames are left is rebuilt from its frames. */
static struct error *rebuild_stack(struct reshaper *reshaper, uint32_t id)
{
	frame_list *stack = &reshaper->stack;

	TRY(shaping_finish(reshaper->shaping, stack->items, reshaper->kept.items, &stack->count,
			   &reshaper->names));
	reshaper->stacks[id] =
		profile_intern_frames(reshaper->transfer.to, stack->items, stack->count);
	return profile_check(reshaper->transfer.to);
}

static struct error *shape_stack(struct reshaper *reshaper, uint32_t id)
{
	struct profile *to = reshaper->transfer.to;
	size_t depth;
	const uint32_t *locations = profile_stack(reshaper->transfer.from, id, &depth);

	if (!vector_reserve(&reshaper->locations, depth + 1))
		return error_oom();
	depth -= profile_group_depth(reshaper->transfer.from, id);
	if (!gather_verdicts(reshaper, locations, depth))
		return error_oom();
	if (shaping_makes_frames(reshaper->shaping))
		return rebuild_stack(reshaper, id);

	const struct frame *stand_in =
		shaping_select(reshaper->shaping, reshaper->kept.items, reshaper->kept.count);
	const verdict_t *kept = reshaper->kept.items + reshaper->kept.count;
	uint32_t *shaped = reshaper->locations.items;
	size_t shaped_depth = 0;
	for (size_t i = 0; i < depth; i++) {
		size_t count;

		profile_frames_at(&reshaper->frames, locations[i], &count);
		kept -= count;
		if (count_kept(kept, count))
			shaped[shaped_depth++] = shape_location(reshaper, locations[i], kept);
	}
	reshaper->stacks[id] = stand_in ? profile_intern_frames(to, stand_in, 1)
					: profile_intern_stack(to, shaped, shaped_depth);
	return profile_check(to);
}

/* Group frames are no calls, so no rule counts or hides them. */
static struct error *restore_groups(struct reshaper *reshaper, uint32_t id)
{
	struct transfer *transfer = &reshaper->transfer;
	size_t count = profile_group_depth(transfer->from, id);
	size_t depth;
	const uint32_t *locations = profile_stack(transfer->from, id, &depth);

	if (!count)
		return NULL;
	for (size_t i = 0; i < count; i++)
		reshaper->locations.items[i] =
			transfer_location(transfer, locations[depth - count + i]);
	reshaper->stacks[id] = profile_intern_called_by(transfer->to, reshaper->stacks[id],
							reshaper->locations.items, count);
	return profile_check(transfer->to);
}

static struct error *judge_frames(struct reshaper *reshaper)
{
	size_t count = reshaper->frames.all.count;

	reshaper->renamed = calloc(count + 1, sizeof(*reshaper->renamed));
	reshaper->verdicts = calloc(count + 1, sizeof(*reshaper->verdicts));
	if (!reshaper->renamed || !reshaper->verdicts)
		return error_oom();
	for (size_t i = 0; i < count; i++) {
		reshaper->renamed[i] = reshaper->frames.all.items[i];
		TRY(shaping_judge(reshaper->shaping, &reshaper->renamed[i], &reshaper->names,
				  &reshaper->verdicts[i]));
	}
	return NULL;
}

static struct error *reshape(struct reshaper *reshaper, struct profile *to,
			     const struct profile *from)
{
	TRY(transfer_init(&reshaper->transfer, to, from));
	TRY(transfer_header(&reshaper->transfer));
	TRY(profile_frames_init(&reshaper->frames, from));
	TRY(judge_frames(reshaper));
	reshaper->whole_locations = calloc(pool_count(&from->locations) + 1, sizeof(uint32_t));
	reshaper->stacks = calloc(pool_count(&from->stacks) + 1, sizeof(uint32_t));
	if (!reshaper->whole_locations || !reshaper->stacks || !vector_reserve(&reshaper->kept, 1))
		return error_oom();

	table_for_each(struct profile_sample, sample, &from->samples) {
		if (!reshaper->stacks[sample->stack])
			TRY(shape_stack(reshaper, sample->stack)
				    ?: restore_groups(reshaper, sample->stack));
		TRY(profile_add_sample(to, reshaper->stacks[sample->stack],
				       transfer_labels(&reshaper->transfer, sample->labels),
				       sample->values));
	}
	if (!vector_append(&to->spans, from->spans.items, from->spans.count))
		return error_oom();
	vector_for_each(span, &to->spans) {
		span->stack = reshaper->stacks[span->stack];
		span->labels = transfer_labels(&reshaper->transfer, span->labels);
	}
	return NULL;
}

struct error *profile_reshape(struct profile **profile, const struct shaping *shaping)
{
	TRY(profile_query(profile, shaping_query(shaping)));

	struct reshaper reshaper = { .shaping = shaping };
	struct profile *shaped = profile_new_blank();
	struct error *error = shaped ? reshape(&reshaper, shaped, *profile) : error_oom();

	transfer_clear(&reshaper.transfer);
	profile_frames_clear(&reshaper.frames);
	pool_clear(&reshaper.names);
	free(reshaper.renamed);
	free(reshaper.verdicts);
	free(reshaper.whole_locations);
	free(reshaper.stacks);
	vector_free(&reshaper.kept);
	vector_free(&reshaper.stack);
	vector_free(&reshaper.locations);
	profile_free(error ? shaped : *profile);
	if (!error)
		*profile = shaped;
	return error;
}
