#include "profile/subset.h"

#define DEPTH_MARKER "[truncated: store depth]"

/* The main executable is left out, since it may be that of another process. */
static struct error *copy_header(struct transfer *transfer)
{
	const struct profile *from = transfer->from;
	struct profile header = *from;

	header.main_mapping = 0;
	transfer->from = &header;

	struct error *error = transfer_header(transfer);
	transfer->from = from;
	return error;
}

static void choose_main_mapping(struct profile *profile)
{
	for (uint32_t id = 1; !profile->main_mapping && id <= pool_count(&profile->mappings);
	     id++) {
		const char *path = profile_string(profile, profile_mapping(profile, id)->file);

		if (*path == '/' && !strstr(base_name(path), ".so"))
			profile->main_mapping = id;
	}
}

uint32_t subset_copy_stack(struct transfer *transfer, uint32_t id, size_t max_depth)
{
	size_t depth;
	const uint32_t *locations = profile_stack(transfer->from, id, &depth);

	if (!max_depth || depth <= max_depth)
		return transfer_stack(transfer, id);

	struct frame marker = frame_named(FRAME_MARKER, DEPTH_MARKER);
	AUTO_FREE uint32_t *stack = profile_scratch(transfer->to, max_depth, sizeof(*stack));
	if (!stack)
		return 0;
	for (size_t i = 0; i + 1 < max_depth; i++)
		stack[i] = transfer_location(transfer, locations[i]);

	uint32_t marker_stack = profile_intern_frames(transfer->to, &marker, 1);
	if (!marker_stack)
		return 0;
	stack[max_depth - 1] = *profile_stack(transfer->to, marker_stack, &depth);
	return profile_intern_stack(transfer->to, stack, max_depth);
}

static uint32_t copy_labels(struct transfer *transfer, uint32_t id,
			    const struct subset_rules *rules)
{
	if (!rules->drops_label)
		return transfer_labels(transfer, id);

	size_t count;
	size_t kept = 0;
	const struct profile_label *labels = profile_labels(transfer->from, id, &count);
	AUTO_FREE struct profile_label *copies =
		profile_scratch(transfer->to, count, sizeof(*copies));
	if (!copies)
		return 0;
	for (const struct profile_label *label = labels; label < labels + count; label++) {
		uint32_t key = (uint32_t)label->key;

		if (!rules->drops_label(rules->context, profile_string(transfer->from, key),
					profile_string(transfer->from, label->text)))
			copies[kept++] = (struct profile_label){
				transfer_string(transfer, key),
				transfer_string(transfer, label->text),
				transfer_string(transfer, label->unit),
				label->number,
			};
	}
	return profile_intern_labels(transfer->to, copies, kept);
}

/* A span stays if its stack and its labels were both copied unchanged. */
static struct error *copy_spans(struct transfer *transfer)
{
	vector_for_each(span, &transfer->from->spans) {
		const struct profile_span copy = { span->span, transfer->stacks[span->stack],
						   transfer->label_sets[span->labels] };

		if (copy.stack && copy.labels && !vector_push(&transfer->to->spans, copy))
			return error_oom();
	}
	return NULL;
}

struct error *subset_make(const struct profile *from, const struct sample_ref *samples,
			  size_t count, const struct subset_rules *rules, struct profile **out)
{
	struct profile *profile = profile_new_blank();
	struct transfer transfer = { 0 };

	if (!profile)
		return error_oom();

	struct error *error = transfer_init(&transfer, profile, from) ?: copy_header(&transfer);
	for (size_t i = 0; !error && i < count; i++) {
		uint32_t stack =
			subset_copy_stack(&transfer, samples[i].sample->stack, rules->max_depth);
		uint32_t labels = copy_labels(&transfer, samples[i].sample->labels, rules);

		error = profile_add_sample(profile, stack, labels, samples[i].sample->values);
	}
	error = error ?: copy_spans(&transfer);
	transfer_clear(&transfer);
	if (error) {
		profile_free(profile);
		return error;
	}
	choose_main_mapping(profile);
	*out = profile;
	return NULL;
}

struct error *subset_list_all(const struct profile *profile, sample_list *samples)
{
	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (!vector_push(samples, (struct sample_ref){ sample }))
			return error_oom();
	}
	return NULL;
}
