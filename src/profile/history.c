#include "profile/history.h"

#include "profile/merge.h"
#include "profile/model.h"

static uint64_t length_of(const struct history_slice *slice)
{
	return (uint64_t)slice->profile->duration_ns;
}

static bool has_room(const struct history_slice *slice, const struct history_limits *limits)
{
	return length_of(slice) < limits->slice_ns &&
	       table_count(&slice->profile->samples) < limits->slice_samples;
}

static void drop_old_slices(struct history *history)
{
	struct history_slice *slices = history->slices.items;
	size_t count = history->slices.count;
	size_t max_slices = history->limits.max_slices ?: SIZE_MAX;
	uint64_t span_ns = history->limits.span_ns ?: UINT64_MAX;
	size_t first = count - 1;
	uint64_t covered = length_of(&slices[first]);

	while (first && count - first < max_slices &&
	       covered + length_of(&slices[first - 1]) / 2 < span_ns)
		covered += length_of(&slices[--first]);
	for (size_t i = 0; i < first; i++)
		profile_free(slices[i].profile);
	history->slices.count -= first;
	memmove(slices, slices + first, history->slices.count * sizeof(*slices));
}

struct error *history_add(struct history *history, struct profile *interval)
{
	size_t count = history->slices.count;
	struct error *error = NULL;

	if (count && has_room(&history->slices.items[count - 1], &history->limits)) {
		error = profile_merge(history->slices.items[count - 1].profile, interval);
		profile_free(interval);
	} else if (!vector_push(&history->slices, (struct history_slice){ interval })) {
		profile_free(interval);
		return error_oom();
	}
	drop_old_slices(history);
	return error;
}

struct error *history_sum(const struct history *history, struct profile **out)
{
	struct profile *sum = NULL;
	struct error *error = NULL;

	if (history->slices.count)
		TRY(profile_new_sum(history->slices.items[0].profile, &sum));
	vector_for_each(slice, &history->slices)
		error = error ?: profile_merge(sum, slice->profile);
	if (error)
		profile_free(sum);
	else
		*out = sum;
	return error;
}

void history_clear(struct history *history)
{
	vector_for_each(slice, &history->slices)
		profile_free(slice->profile);
	vector_free(&history->slices);
}
