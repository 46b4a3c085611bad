#include "cli/top/window.h"

#include "profile/merge.h"
#include "profile/transfer.h"

struct error *top_window_add(struct top_window *window, struct profile *profile)
{
	uint64_t covered = (uint64_t)profile->duration_ns;

	if (!vector_push(&window->slices, (struct top_slice){ profile, covered })) {
		profile_free(profile);
		return error_oom();
	}

	struct top_slice *slices = window->slices.items;
	size_t first = window->slices.count - 1;

	/* An older slice stays while most of it is inside. */
	while (first && covered + slices[first - 1].duration_ns / 2 < window->span_ns)
		covered += slices[--first].duration_ns;
	for (size_t i = 0; i < first; i++)
		profile_free(slices[i].profile);
	window->slices.count -= first;
	memmove(slices, slices + first, window->slices.count * sizeof(*slices));
	return NULL;
}

static struct error *add_up(const struct top_window *window, struct profile *sum)
{
	struct transfer transfer;

	TRY(transfer_init(&transfer, sum, window->slices.items[0].profile));

	struct error *error = transfer_header(&transfer);
	transfer_clear(&transfer);
	sum->duration_ns = 0;
	vector_for_each(slice, &window->slices)
		error = error ?: profile_merge(sum, slice->profile);
	return error;
}

struct error *top_window_sum(const struct top_window *window, struct profile **out)
{
	struct profile *sum = profile_new_blank();
	struct error *error = sum ? add_up(window, sum) : error_oom();

	if (error)
		profile_free(sum);
	else
		*out = sum;
	return error;
}

void top_window_clear(struct top_window *window)
{
	vector_for_each(slice, &window->slices)
		profile_free(slice->profile);
	vector_free(&window->slices);
}
