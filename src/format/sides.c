#include "format/sides.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "format/report/parts.h"
#include "profile/compare.h"

#define NEARLY_EQUAL 0.05
/* Intervals are timed on one clock and dated on another, so they never meet exactly. */
#define LEAST_GAP_NS ((int64_t)NS_PER_SECOND)

const char *const measure_names[] = { "time", "share", "rate", NULL };

static void print_span(FILE *stream, const struct side *side)
{
	int64_t gaps = side->span.until - side->span.since - side->profile->duration_ns;
	char span[MAX_RANGE_TEXT];
	char length[MAX_AMOUNT_TEXT];

	if (!side->span.since) {
		fputs(", time of recording not known", stream);
		return;
	}
	fprintf(stream, ", %s", time_range_spell(span, side->span));
	if (side->is_range && gaps >= LEAST_GAP_NS)
		fprintf(stream, ", less gaps of %s", report_time(length, (double)gaps));
}

static struct error *describe_in(struct profile *profile, const struct side *side,
				 const char *title)
{
	AUTO_FREE char *text = NULL;
	char length[MAX_AMOUNT_TEXT];
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return error_oom();
	fprintf(stream, "%s%zu file%s", title, side->file_count, plural(side->file_count));
	if (side->names)
		fprintf(stream, " (%s)", side->names);
	if (side->is_timed)
		fprintf(stream, ", %s long",
			report_time(length, (double)side->profile->duration_ns));
	print_span(stream, side);
	return fclose(stream) == 0 ? profile_add_comment(profile, text) : error_oom();
}

struct error *side_describe(const struct side *side)
{
	return describe_in(side->profile, side, "Range: ");
}

/* What makes the base as long as the other side. 0 if that is not known. */
static double length_factor(const struct side *now, const struct side *base)
{
	if (!now->is_timed || !base->is_timed || base->profile->duration_ns <= 0)
		return 0;
	return (double)now->profile->duration_ns / (double)base->profile->duration_ns;
}

bool sides_are_unequal(const struct side *now, const struct side *base)
{
	return length_factor(now, base) > 0 && fabs(length_factor(now, base) - 1) > NEARLY_EQUAL;
}

static double total_of(const struct profile *profile)
{
	size_t type = profile_default_type(profile);
	double total = 0;

	table_for_each(struct profile_sample, sample, &profile->samples)
		total += (double)sample->values[type];
	return total;
}

static struct error *scale_base(const struct side *now, const struct side *base)
{
	struct profile *profile = now->profile;
	double factor = length_factor(now, base);
	size_t counted = profile_count_type(profile);
	/* A base that was sampled at another rate has other counts for the same time. */
	double per_sample = counted != profile_default_type(profile) && profile->period > 0 &&
					    base->profile->period > 0
				    ? (double)base->profile->period / (double)profile->period
				    : 1;
	char length[MAX_AMOUNT_TEXT];
	char text[3 * MAX_AMOUNT_TEXT];

	for (size_t type = 0; type < profile->sample_types.count; type++)
		profile_scale_base(profile, type, factor * (type == counted ? per_sample : 1));
	snprintf(text, sizeof(text),
		 "The amounts before are scaled by %.3g, to the same %s as now.", factor,
		 report_time(length, (double)profile->duration_ns));
	return fabs(factor - 1) < 0.001 ? NULL : profile_add_comment(profile, text);
}

/* What the base lacks bears on the change as much as what the other side lacks. */
static struct error *carry_comments(struct profile *profile, const struct profile *base)
{
	vector_for_each(comment, &base->comments) {
		const char *text = profile_string(base, *comment);
		AUTO_FREE char *carried = NULL;
		bool is_shared = false;

		vector_for_each(own, &profile->comments)
			is_shared |= equals(profile_string(profile, *own), text);
		if (is_shared)
			continue;
		if (asprintf(&carried, "In the base: %s", text) < 0) {
			carried = NULL;
			return error_oom();
		}
		TRY(profile_add_comment(profile, carried));
	}
	return NULL;
}

struct error *sides_compare(const struct side *now, const struct side *base, enum measure measure)
{
	double scaled_base = total_of(base->profile) * length_factor(now, base);
	double total = total_of(now->profile);
	char text[3 * MAX_AMOUNT_TEXT];

	if (measure == MEASURE_RATE && length_factor(now, base) <= 0)
		return error_new(EINVAL, "compare shares, or amounts as they are",
				 "a rate needs each side's length, which some file does not tell");
	TRY(base->may_be_empty && !table_count(&base->profile->samples)
		    ? profile_compare_with_nothing(now->profile)
		    : profile_compare(now->profile, base->profile));
	TRY(describe_in(now->profile, base, "Before: "));
	TRY(describe_in(now->profile, now, "Now: "));
	if (base->is_range)
		TRY(carry_comments(now->profile, base->profile));
	if (measure == MEASURE_RATE)
		return scale_base(now, base);
	if (!sides_are_unequal(now, base) || scaled_base <= 0)
		return NULL;
	snprintf(text, sizeof(text),
		 "The sides differ in length. For each second recorded, the total changed by "
		 "%+.1f%%.",
		 100 * (total / scaled_base - 1));
	return profile_add_comment(now->profile, text);
}
