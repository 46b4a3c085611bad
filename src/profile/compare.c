#include "profile/compare.h"

#include <errno.h>
#include <math.h>

#include "profile/labels.h"
#include "profile/merge.h"
#include "profile/transfer.h"

#define BASE_TEXT "true"

bool profile_is_base_sample(const struct profile *profile, const struct profile_sample *sample)
{
	return equals(label_text(profile, sample->labels, LABEL_BASE), BASE_TEXT);
}

bool profile_is_comparison(const struct profile *profile)
{
	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (profile_is_base_sample(profile, sample))
			return true;
	}
	return false;
}

static uint32_t with_base_label(struct profile *profile, uint32_t id)
{
	size_t count = 0;
	const struct profile_label *labels = id ? profile_labels(profile, id, &count) : NULL;
	AUTO_FREE struct profile_label *more = profile_scratch(profile, count + 1, sizeof(*more));

	if (!labels || !more)
		return 0;
	memcpy(more, labels, count * sizeof(*more));
	more[count].key = profile_intern_string(profile, LABEL_BASE);
	more[count].text = profile_intern_string(profile, BASE_TEXT);
	return profile_intern_labels(profile, more, count + 1);
}

static struct error *subtract(struct transfer *transfer)
{
	size_t count = transfer->to->sample_types.count;
	AUTO_FREE int64_t *values = calloc(count, sizeof(*values));

	if (!values)
		return error_oom();
	table_for_each(struct profile_sample, sample, &transfer->from->samples) {
		uint32_t stack = transfer_stack(transfer, sample->stack);
		uint32_t labels = transfer_labels(transfer, sample->labels);

		for (size_t i = 0; i < count; i++) {
			if (__builtin_sub_overflow(0, sample->values[i], &values[i]))
				return error_new(EOVERFLOW, NULL,
						 "a value does not fit in 64 bits");
		}
		TRY(profile_add_sample(transfer->to, stack, with_base_label(transfer->to, labels),
				       values));
	}
	return NULL;
}

struct error *profile_compare(struct profile *profile, const struct profile *base)
{
	struct transfer transfer;

	TRY(profile_match_types(profile, base));
	if (profile_is_comparison(profile) || profile_is_comparison(base))
		return error_new(EINVAL, "compare the recordings that it was made from",
				 "one of the two is a comparison already");
	if (!table_count(&base->samples))
		return error_new(EINVAL, "record the base while the program is busy",
				 "the base has no samples");
	TRY(transfer_init(&transfer, profile, base));

	struct error *error = subtract(&transfer);
	transfer_clear(&transfer);
	return error;
}

/* Only a sample of the base marks a comparison, so there is one that weighs nothing. */
struct error *profile_compare_with_nothing(struct profile *profile)
{
	const struct profile_sample *model = table_first(&profile->samples);
	AUTO_FREE int64_t *zeroes = calloc(profile->sample_types.count, sizeof(*zeroes));

	if (!zeroes)
		return error_oom();
	return model ? profile_add_sample(profile, model->stack,
					  with_base_label(profile, model->labels), zeroes)
		     : NULL;
}

static void scale_side(struct profile *profile, bool is_base, size_t type, long double factor)
{
	long double carried = 0;

	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (profile_is_base_sample(profile, sample) != is_base)
			continue;

		/* What rounding leaves goes to the next sample, so small counts keep their sum. */
		long double exact = sample->values[type] * factor + carried;
		long double rounded = sample->values[type] ? roundl(exact) : 0;
		sample->values[type] = (int64_t)fmaxl(fminl(rounded, INT64_MAX), INT64_MIN);
		carried = exact - rounded;
	}
}

void profile_scale_base(struct profile *profile, size_t type, double factor)
{
	scale_side(profile, true, type, factor);
}

static void equalize_type(struct profile *profile, size_t type)
{
	long double before = 0;
	long double now = 0;

	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (profile_is_base_sample(profile, sample))
			before -= sample->values[type];
		else
			now += sample->values[type];
	}
	if (before > 0 && now > 0)
		scale_side(profile, false, type, before / now);
}

void profile_equalize_sides(struct profile *profile)
{
	for (size_t type = 0; type < profile->sample_types.count; type++)
		equalize_type(profile, type);
}
