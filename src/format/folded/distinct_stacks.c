#include "format/folded/distinct_stacks.h"

#include "profile/compare.h"

static const struct frame no_frames = {
	.kind = FRAME_MARKER,
	.name = "[no frames]",
	.short_name = "[no frames]",
	.system_name = "",
	.file = "",
};

struct merger {
	struct merged *merged;
	const struct profile *profile;
	VECTOR(uint32_t) numbers; /* the spelling of each of the profile's frames, then no_frames */
	VECTOR(uint32_t) sequence;
};

uint32_t intern_spelling(struct pool *spellings, frame_speller *spell, const struct frame *frame)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return POOL_FAILED;
	spell(stream, frame);

	bool has_failed = ferror(stream);
	if (fclose(stream) != 0 || has_failed || !text)
		return POOL_FAILED;
	return pool_intern(spellings, text, size);
}

static bool number_frame(struct merger *merger, frame_speller *spell, const struct frame *frame)
{
	struct merged *merged = merger->merged;
	uint32_t number = intern_spelling(&merged->spellings, spell, frame);

	if (number == POOL_FAILED || !vector_push(&merger->numbers, number))
		return false;
	return number < merged->examples.count || vector_push(&merged->examples, *frame);
}

static bool spell_stack(struct merger *merger, uint32_t stack)
{
	size_t depth;
	const uint32_t *locations = profile_stack(merger->profile, stack, &depth);

	merger->sequence.count = 0;
	if (!depth)
		return vector_push(&merger->sequence,
				   merger->numbers.items[merger->numbers.count - 1]);
	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(&merger->merged->frames, locations[depth], &count);

		if (!vector_append(&merger->sequence, merger->numbers.items + first, count))
			return false;
	}
	return true;
}

static bool add_sequence(struct merger *merger, weight_t weight, bool is_base)
{
	struct merged *merged = merger->merged;
	size_t depth = merger->sequence.count;
	weight_t base = is_base ? -weight : 0;
	uint32_t number =
		pool_intern(&merged->sequences, merger->sequence.items, depth * sizeof(uint32_t));

	if (number == POOL_FAILED || !vector_push(&merged->sequence_of_sample, number))
		return false;
	if (number < merged->stacks.count) {
		merged->stacks.items[number].weight += weight;
		merged->stacks.items[number].base += base;
		return true;
	}

	struct merged_stack stack = { pool_bytes(&merged->sequences, number), depth, weight, base };
	return vector_push(&merged->stacks, stack);
}

static bool merge(struct merger *merger, size_t type, frame_speller *spell)
{
	struct merged *merged = merger->merged;
	size_t kept = 0;

	vector_for_each(frame, &merged->frames.all) {
		if (!number_frame(merger, spell, frame))
			return false;
	}
	if (!number_frame(merger, spell, &no_frames))
		return false;
	table_for_each(struct profile_sample, sample, &merger->profile->samples) {
		bool is_base = profile_is_base_sample(merger->profile, sample);

		merged->is_comparison |= is_base;
		if (!spell_stack(merger, sample->stack) ||
		    !add_sequence(merger, sample->values[type], is_base))
			return false;
	}
	vector_for_each(stack, &merged->stacks) {
		if (stack->weight || stack->base)
			merged->stacks.items[kept++] = *stack;
	}
	merged->stacks.count = kept;
	return true;
}

struct error *merged_init(struct merged *merged, const struct profile *profile, size_t type,
			  frame_speller *spell)
{
	struct merger merger = { .merged = merged, .profile = profile };

	*merged = (struct merged){ 0 };
	TRY(profile_frames_init(&merged->frames, profile));

	bool is_whole = merge(&merger, type, spell);
	vector_free(&merger.numbers);
	vector_free(&merger.sequence);
	if (is_whole)
		return NULL;
	merged_clear(merged);
	return error_oom();
}

void merged_clear(struct merged *merged)
{
	vector_free(&merged->stacks);
	pool_clear(&merged->spellings);
	vector_free(&merged->examples);
	profile_frames_clear(&merged->frames);
	pool_clear(&merged->sequences);
	vector_free(&merged->sequence_of_sample);
}

struct merged_stack merged_sequence(const struct merged *merged, uint32_t number)
{
	return (struct merged_stack){ .frames = pool_bytes(&merged->sequences, number),
				      .depth = pool_size(&merged->sequences, number) /
					       sizeof(uint32_t) };
}

size_t merged_shared_depth(const struct merged_stack *left, const struct merged_stack *right)
{
	size_t depth = 0;

	while (depth < MIN(left->depth, right->depth) &&
	       left->frames[depth] == right->frames[depth])
		depth++;
	return depth;
}
