#include "profile/merge.h"

#include <errno.h>
#include <stdio.h>

#include "profile/transfer.h"
#include "profile/units.h"

#define MAX_TYPES_TEXT 256
#define MAX_ALIGNED_TYPES 64
#define NO_TYPE SIZE_MAX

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

static const char *unit_at(const struct profile *profile, size_t type)
{
	return profile_string(profile, profile->sample_types.items[type].unit);
}

static const char *name_at(const struct profile *profile, size_t type)
{
	return profile_string(profile, profile->sample_types.items[type].type);
}

/* The position in `other` of the type that measures the same as this one of `profile`. */
static size_t counterpart(const struct profile *profile, size_t type, const struct profile *other)
{
	size_t count = other->sample_types.count;

	/* A type can be there twice, so the same position comes first. */
	for (size_t i = 0; i < count; i++) {
		size_t at = (type + i) % count;

		if (equals(name_at(profile, type), name_at(other, at)) &&
		    unit_finer_of(unit_at(profile, type), unit_at(other, at)))
			return at;
	}
	return NO_TYPE;
}

/* Leaves a profile with the types at these positions, in this order. */
static void keep_types(struct profile *profile, const size_t *kept, size_t count)
{
	struct profile_value_type types[MAX_ALIGNED_TYPES];
	int64_t values[MAX_ALIGNED_TYPES];

	profile->default_sample_type =
		profile->sample_types.items[profile_default_type(profile)].type;
	table_for_each(struct profile_sample, sample, &profile->samples) {
		for (size_t i = 0; i < count; i++)
			values[i] = sample->values[kept[i]];
		memcpy(sample->values, values, count * sizeof(*values));
	}
	for (size_t i = 0; i < count; i++)
		types[i] = profile->sample_types.items[kept[i]];
	memcpy(profile->sample_types.items, types, count * sizeof(*types));
	profile->sample_types.count = count;
}

static void warn_of_lone_types(const struct profile *profile, const struct profile *other,
			       const struct logger *logger)
{
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		if (counterpart(profile, type, other) == NO_TYPE)
			log_warning(logger, "%s/%s is left out, since not every input has it",
				    name_at(profile, type), unit_at(profile, type));
	}
}

struct error *profile_align_types(struct profile *profile, struct profile *other,
				  const struct logger *logger)
{
	size_t ours[MAX_ALIGNED_TYPES] = { 0 };
	size_t theirs[MAX_ALIGNED_TYPES] = { 0 };
	size_t count = 0;

	if (MAX(profile->sample_types.count, other->sample_types.count) > MAX_ALIGNED_TYPES ||
	    counterpart(profile, profile_default_type(profile), other) == NO_TYPE ||
	    counterpart(other, profile_default_type(other), profile) == NO_TYPE)
		return NULL;
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		ours[count] = type;
		theirs[count] = counterpart(profile, type, other);
		count += theirs[count] != NO_TYPE;
	}
	if (count > other->sample_types.count)
		return NULL;
	warn_of_lone_types(profile, other, logger);
	warn_of_lone_types(other, profile, logger);
	if (count < profile->sample_types.count)
		keep_types(profile, ours, count);
	keep_types(other, theirs, count);
	for (size_t type = 0; type < count; type++) {
		const char *unit = unit_finer_of(unit_at(profile, type), unit_at(other, type));

		TRY(profile_change_unit(profile, type, unit));
		TRY(profile_change_unit(other, type, unit));
	}
	return NULL;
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
