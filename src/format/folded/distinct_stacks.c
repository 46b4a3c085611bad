#include "format/folded/distinct_stacks.h"

#include "base/marker.h"
#include "profile/compare.h"

static const struct frame no_frames = {
	.kind = FRAME_MARKER,
	.name = "[no frames]",
	.short_name = "[no frames]",
	.system_name = "",
	.file = "",
};

struct gatherer {
	struct distinct_stacks *distinct;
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

static bool number_frame(struct gatherer *gatherer, frame_speller *spell, const struct frame *frame)
{
	struct distinct_stacks *distinct = gatherer->distinct;
	uint32_t number = intern_spelling(&distinct->spellings, spell, frame);

	if (number == POOL_FAILED || !vector_push(&gatherer->numbers, number))
		return false;
	return number < distinct->examples.count || vector_push(&distinct->examples, *frame);
}

static bool spell_stack(struct gatherer *gatherer, uint32_t stack)
{
	size_t depth;
	const uint32_t *locations = profile_stack(gatherer->profile, stack, &depth);

	gatherer->sequence.count = 0;
	if (!depth)
		return vector_push(&gatherer->sequence,
				   gatherer->numbers.items[gatherer->numbers.count - 1]);
	while (depth--) {
		size_t count;
		size_t first =
			profile_frames_at(&gatherer->distinct->frames, locations[depth], &count);

		if (!vector_append(&gatherer->sequence, gatherer->numbers.items + first, count))
			return false;
	}
	return true;
}

static bool add_sequence(struct gatherer *gatherer, weight_t weight, bool is_base)
{
	struct distinct_stacks *distinct = gatherer->distinct;
	size_t depth = gatherer->sequence.count;
	weight_t base = is_base ? -weight : 0;
	uint32_t number = pool_intern(&distinct->sequences, gatherer->sequence.items,
				      depth * sizeof(uint32_t));

	if (number == POOL_FAILED || !vector_push(&distinct->sequence_of_sample, number))
		return false;
	if (number < distinct->stacks.count) {
		distinct->stacks.items[number].weight += weight;
		distinct->stacks.items[number].base += base;
		return true;
	}

	struct distinct_stack stack = { pool_bytes(&distinct->sequences, number), depth, weight,
					base };
	return vector_push(&distinct->stacks, stack);
}

static bool gather(struct gatherer *gatherer, size_t type, frame_speller *spell)
{
	struct distinct_stacks *distinct = gatherer->distinct;
	size_t kept = 0;

	vector_for_each(frame, &distinct->frames.all) {
		if (!number_frame(gatherer, spell, frame))
			return false;
	}
	if (!number_frame(gatherer, spell, &no_frames))
		return false;
	table_for_each(struct profile_sample, sample, &gatherer->profile->samples) {
		bool is_base = profile_is_base_sample(gatherer->profile, sample);

		distinct->is_comparison |= is_base;
		if (!spell_stack(gatherer, sample->stack) ||
		    !add_sequence(gatherer, sample->values[type], is_base))
			return false;
	}
	vector_for_each(stack, &distinct->stacks) {
		if (stack->weight || stack->base)
			distinct->stacks.items[kept++] = *stack;
	}
	distinct->stacks.count = kept;
	return true;
}

struct error *distinct_stacks_init(struct distinct_stacks *distinct, const struct profile *profile,
				   size_t type, frame_speller *spell)
{
	struct gatherer gatherer = { .distinct = distinct, .profile = profile };

	*distinct = (struct distinct_stacks){ 0 };
	TRY(profile_frames_init(&distinct->frames, profile));

	bool is_whole = gather(&gatherer, type, spell);
	vector_free(&gatherer.numbers);
	vector_free(&gatherer.sequence);
	if (is_whole)
		return NULL;
	distinct_stacks_clear(distinct);
	return error_oom();
}

void distinct_stacks_clear(struct distinct_stacks *distinct)
{
	vector_free(&distinct->stacks);
	pool_clear(&distinct->spellings);
	vector_free(&distinct->examples);
	profile_frames_clear(&distinct->frames);
	pool_clear(&distinct->sequences);
	vector_free(&distinct->sequence_of_sample);
}

struct distinct_stack distinct_stacks_sequence(const struct distinct_stacks *distinct,
					       uint32_t number)
{
	return (struct distinct_stack){ .frames = pool_bytes(&distinct->sequences, number),
					.depth = pool_size(&distinct->sequences, number) /
						 sizeof(uint32_t) };
}

struct distinct_stack distinct_stacks_calls(const struct distinct_stacks *distinct,
					    struct distinct_stack stack)
{
	while (stack.depth > 1 && frame_is_group(&distinct->examples.items[*stack.frames])) {
		stack.frames++;
		stack.depth--;
	}
	return stack;
}

size_t distinct_stacks_shared_depth(const struct distinct_stack *left,
				    const struct distinct_stack *right)
{
	size_t depth = 0;

	while (depth < MIN(left->depth, right->depth) &&
	       left->frames[depth] == right->frames[depth])
		depth++;
	return depth;
}
