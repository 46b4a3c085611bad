#include "profile/shrink.h"

#include <errno.h>
#include <math.h>

#include "profile/transfer.h"

#define SIZE_MARKER "[truncated: store size]"

/* The search for the threshold ends when it is known to within this factor. */
#define PRECISION 1.05

struct entry {
	const struct profile_sample *sample;
	const uint32_t *locations; /* innermost first */
	size_t depth;
	size_t kept; /* how many of the outermost locations stay */
	double weight;
};

struct shrinker {
	const struct profile *profile;
	size_check *check;
	VECTOR(struct entry) entries; /* by labels, and then as in a flame graph */
	struct profile *best;
};

static struct error *begin_copy(struct transfer *transfer, const struct profile *from)
{
	struct profile *to = profile_new_blank();

	*transfer = (struct transfer){ 0 };
	if (!to)
		return error_oom();

	struct error *error = transfer_init(transfer, to, from);
	transfer->to = to;
	return error ?: transfer_header(transfer);
}

static struct error *end_copy(struct transfer *transfer, struct error *error, struct profile **out)
{
	if (error)
		profile_free(transfer->to);
	else
		*out = transfer->to;
	transfer_clear(transfer);
	return error;
}

static uint32_t copy_without_symbol(struct transfer *transfer, uint32_t id)
{
	struct profile_function function = *profile_function(transfer->from, id);

	function.name = transfer_string(transfer, function.name ?: function.system_name);
	function.system_name = 0;
	function.file = transfer_string(transfer, (uint32_t)function.file);
	return profile_intern_function(transfer->to, &function);
}

static uint32_t copy_functions_only(struct transfer *transfer, uint32_t id)
{
	const struct profile_location *original = profile_location(transfer->from, id);
	size_t size = sizeof(*original) + original->line_count * sizeof(*original->lines);

	if (!original->line_count)
		return transfer_location(transfer, id);

	AUTO_FREE struct profile_location *location = profile_scratch(transfer->to, size, 1);
	if (!location)
		return 0;
	location->mapping = transfer_mapping(transfer, original->mapping);
	location->line_count = original->line_count;
	for (size_t i = 0; i < original->line_count; i++)
		location->lines[i].function =
			transfer_function(transfer, (uint32_t)original->lines[i].function);
	return profile_intern_location(transfer->to, location);
}

static struct error *drop_lines(const struct profile *from, struct profile **out)
{
	struct transfer transfer;
	struct error *error = begin_copy(&transfer, from);

	for (uint32_t id = 1; !error && id <= pool_count(&from->functions); id++)
		transfer.functions[id] = copy_without_symbol(&transfer, id);
	for (uint32_t id = 1; !error && id <= pool_count(&from->locations); id++)
		transfer.locations[id] = copy_functions_only(&transfer, id);
	table_for_each(struct profile_sample, sample, &from->samples) {
		if (error)
			break;

		uint32_t stack = transfer_stack(&transfer, sample->stack);
		uint32_t labels = transfer_labels(&transfer, sample->labels);
		error = profile_add_sample(transfer.to, stack, labels, sample->values);
	}
	return end_copy(&transfer, error, out);
}

/* Counted from the outermost, and 0 past the innermost. */
static uint32_t location_at(const struct entry *entry, size_t level)
{
	return level < entry->depth ? entry->locations[entry->depth - 1 - level] : 0;
}

static int in_graph_order(const void *left_entry, const void *right_entry)
{
	const struct entry *left = left_entry;
	const struct entry *right = right_entry;
	uint32_t first = left->sample->labels;
	uint32_t second = right->sample->labels;

	for (size_t level = 0; first == second && level < MAX(left->depth, right->depth); level++) {
		first = location_at(left, level);
		second = location_at(right, level);
	}
	return (first > second) - (first < second);
}

/* From 1 to 2. Most calls weigh the same, and would otherwise all be cut at one threshold. */
static double tie_breaker(size_t index)
{
	return 1 + fmod((double)index * M_SQRT2, 1);
}

/* The entries from `start` to `end` agree in their first `level` locations. */
static void cut(struct entry *entries, size_t start, size_t end, size_t level, double threshold)
{
	for (size_t first = start, next = start; first < end; first = next) {
		uint32_t labels = entries[first].sample->labels;
		uint32_t location = location_at(&entries[first], level);
		double weight = 0;

		for (; next < end && entries[next].sample->labels == labels &&
		       location_at(&entries[next], level) == location;
		     next++) {
			weight += entries[next].weight;
			entries[next].kept = level;
		}
		if (location && weight * tie_breaker(first) >= threshold)
			cut(entries, first, next, level + 1, threshold);
	}
}

static uint32_t copy_kept(struct transfer *transfer, const struct entry *entry, uint32_t marker)
{
	if (entry->kept == entry->depth)
		return transfer_stack(transfer, entry->sample->stack);

	AUTO_FREE uint32_t *stack = profile_scratch(transfer->to, entry->kept + 1, sizeof(*stack));
	if (!stack)
		return 0;
	stack[0] = marker;
	for (size_t level = 0; level < entry->kept; level++)
		stack[entry->kept - level] = transfer_location(transfer, location_at(entry, level));
	return profile_intern_stack(transfer->to, stack, entry->kept + 1);
}

static struct error *add_entries(struct transfer *transfer, const struct shrinker *shrinker)
{
	struct frame frame = frame_named(FRAME_MARKER, SIZE_MARKER);
	uint32_t marker_stack = profile_intern_frames(transfer->to, &frame, 1);

	TRY(profile_check(transfer->to));

	uint32_t marker = *profile_stack(transfer->to, marker_stack, &(size_t){ 0 });
	vector_for_each(entry, &shrinker->entries) {
		uint32_t stack = copy_kept(transfer, entry, marker);
		uint32_t labels = transfer_labels(transfer, entry->sample->labels);

		TRY(profile_add_sample(transfer->to, stack, labels, entry->sample->values));
	}
	return NULL;
}

/* Keeps the result as the best so far if it fits. */
static struct error *try_threshold(struct shrinker *shrinker, double threshold, bool *fits)
{
	struct transfer transfer;
	struct profile *result = NULL;

	cut(shrinker->entries.items, 0, shrinker->entries.count, 0, threshold);

	struct error *error = begin_copy(&transfer, shrinker->profile);
	TRY(end_copy(&transfer, error ?: add_entries(&transfer, shrinker), &result));
	error = shrinker->check(result, fits);
	if (!error && *fits) {
		profile_free(shrinker->best);
		shrinker->best = TAKE(result);
	}
	profile_free(result);
	return error;
}

static struct error *search(struct shrinker *shrinker)
{
	const struct profile *profile = shrinker->profile;
	size_t type = profile_default_type(profile);
	double too_low = INFINITY;
	double enough = 1;
	bool fits;

	table_for_each(struct profile_sample, sample, &profile->samples) {
		struct entry entry = { sample, .weight = fmax((double)sample->values[type], 1) };

		entry.locations = profile_stack(profile, sample->stack, &entry.depth);
		if (!vector_push(&shrinker->entries, entry))
			return error_oom();
		too_low = fmin(too_low, entry.weight);
		enough += 2 * entry.weight;
	}
	vector_sort(&shrinker->entries, in_graph_order);
	TRY(try_threshold(shrinker, enough, &fits));
	if (!fits)
		return error_new(E2BIG, NULL, "the profile's labels alone are too large");
	while (enough > too_low * PRECISION) {
		double threshold = sqrt(too_low * enough);

		TRY(try_threshold(shrinker, threshold, &fits));
		*(fits ? &enough : &too_low) = threshold;
	}
	return NULL;
}

struct error *profile_shrink(struct profile **profile, size_check *check)
{
	struct profile *plain = NULL;
	bool fits;

	TRY(check(*profile, &fits));
	if (fits)
		return NULL;
	TRY(drop_lines(*profile, &plain));
	profile_free(*profile);
	*profile = plain;
	TRY(check(plain, &fits));
	if (fits)
		return NULL;

	struct shrinker shrinker = { plain, .check = check };
	struct error *error = search(&shrinker);
	vector_free(&shrinker.entries);
	profile_free(error ? shrinker.best : plain);
	if (!error)
		*profile = shrinker.best;
	return error;
}
