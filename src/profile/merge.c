#include "profile/merge.h"

#include <errno.h>
#include <stdio.h>

#include "profile/transfer.h"

#define MAX_TYPES_TEXT 256

static bool is_same_type(const struct profile *left, struct profile_value_type left_type,
			 const struct profile *right, struct profile_value_type right_type)
{
	return equals(profile_string(left, left_type.type),
		      profile_string(right, right_type.type)) &&
	       equals(profile_string(left, left_type.unit), profile_string(right, right_type.unit));
}

static void list_types(char text[MAX_TYPES_TEXT], const struct profile *profile)
{
	vector_for_each(type, &profile->sample_types) {
		size_t length = strlen(text);

		snprintf(text + length, MAX_TYPES_TEXT - length, "%s%s/%s", length ? ", " : "",
			 profile_string(profile, type->type), profile_string(profile, type->unit));
	}
}

struct error *profile_match_types(const struct profile *profile, const struct profile *other)
{
	bool is_same = profile->sample_types.count == other->sample_types.count;
	char expected[MAX_TYPES_TEXT] = "";
	char found[MAX_TYPES_TEXT] = "";

	for (size_t i = 0; is_same && i < profile->sample_types.count; i++)
		is_same = is_same_type(profile, profile->sample_types.items[i], other,
				       other->sample_types.items[i]);
	if (is_same)
		return NULL;
	list_types(expected, profile);
	list_types(found, other);
	return error_new(EINVAL, "use profiles of one mode, or convert them all to folded first",
			 "its sample types are %s, not %s", found, expected);
}

static void merge_times(struct profile *into, const struct profile *from)
{
	if (from->time_ns && (!into->time_ns || from->time_ns < into->time_ns))
		into->time_ns = from->time_ns;
	if (__builtin_add_overflow(into->duration_ns, from->duration_ns, &into->duration_ns))
		into->duration_ns = 0;
	if (into->period != from->period ||
	    !is_same_type(into, into->period_type, from, from->period_type))
		into->period = 0;
}

static struct error *merge(struct transfer *transfer)
{
	table_for_each(struct profile_sample, sample, &transfer->from->samples) {
		uint32_t stack = transfer_stack(transfer, sample->stack);
		uint32_t labels = transfer_labels(transfer, sample->labels);

		TRY(profile_add_sample(transfer->to, stack, labels, sample->values));
	}
	merge_times(transfer->to, transfer->from);
	return transfer->from->comments.count ? transfer_comments(transfer) : NULL;
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
	struct transfer transfer;

	TRY(profile_match_types(into, from));
	TRY(transfer_init(&transfer, into, from));

	struct error *error = merge(&transfer);
	transfer_clear(&transfer);
	return error;
}

struct error *profile_new_sum(const struct profile *first, struct profile **out)
{
	struct profile *sum = profile_new_blank();
	struct transfer transfer = { 0 };

	if (!sum)
		return error_oom();

	struct error *error = transfer_init(&transfer, sum, first) ?: transfer_header(&transfer);
	transfer_clear(&transfer);
	sum->duration_ns = 0;
	if (error)
		profile_free(sum);
	else
		*out = sum;
	return error;
}

struct error *profile_accumulate(struct profile **sum, const struct profile *part)
{
	if (!*sum) {
		struct profile header = *part;

		/* The main executable comes along only with a sample that uses it. */
		header.main_mapping = 0;
		TRY(profile_new_sum(&header, sum));
	}
	return profile_merge(*sum, part);
}
