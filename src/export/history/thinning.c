#include "export/history/thinning.h"

#include <math.h>
#include <xxhash.h>

/* With fewer points than this in a file, no box gains from the order of its stacks. */
#define LEAST_POINTS_TO_SORT 16

/* Encoded stacks end with their outermost callers. */
static int compare_callers(const void *left_sample, const void *right_sample)
{
	const struct cursor *left = &(*(struct skimmed_sample *const *)left_sample)->stack;
	const struct cursor *right = &(*(struct skimmed_sample *const *)right_sample)->stack;
	size_t shorter = MIN(left->size, right->size);
	size_t same = 0;

	while (same + sizeof(uint64_t) <= shorter &&
	       memcmp(left->bytes + left->size - same - sizeof(uint64_t),
		      right->bytes + right->size - same - sizeof(uint64_t), sizeof(uint64_t)) == 0)
		same += sizeof(uint64_t);
	for (size_t i = same + 1; i <= shorter; i++) {
		if (left->bytes[left->size - i] != right->bytes[right->size - i])
			return left->bytes[left->size - i] - right->bytes[right->size - i];
	}
	return (left->size > right->size) - (left->size < right->size);
}

static double draw(struct thinning *thinning)
{
	return erand48(thinning->random_state);
}

static unsigned int count_points(struct thinning *thinning, struct thinning_line *line,
				 double length)
{
	unsigned int count = 0;

	if (line->from_point_to_next_step == 0) {
		line->to_point = draw(thinning);
		line->from_point_to_next_step = 1 - line->to_point;
	}
	for (line->to_point -= length; line->to_point < 0; count++) {
		double point = draw(thinning);

		line->to_point += line->from_point_to_next_step + point;
		line->from_point_to_next_step = 1 - point;
	}
	return count;
}

static int64_t to_value(long double whole)
{
	return (int64_t)fmaxl(fminl(whole, INT64_MAX), INT64_MIN);
}

static struct thinning_line *line_of(struct thinning *thinning, const struct profile *outline,
				     uint32_t set)
{
	AUTO_FREE char *name =
		service_of(outline, set, &(struct service_naming){ .source = thinning->source })
			.name;

	return name ? &thinning->lines[XXH3_64bits(name, strlen(name)) % THINNING_LINES] : NULL;
}

static struct error *thin(struct thinning *thinning, struct skim *skim,
			  const struct profile *outline)
{
	size_t type_count = outline->sample_types.count;
	AUTO_FREE struct skimmed_sample **light = calloc(skim->samples.count + 1, sizeof(void *));
	AUTO_FREE struct thinning_line **lines =
		calloc(pool_count(&outline->label_sets) + 1, sizeof(void *));
	size_t count = 0;
	double light_weight = 0;

	if (!light || !lines)
		return error_oom();
	vector_for_each(sample, &skim->samples) {
		double weight = bulk_of_sample(sample, type_count).weight;

		if (sample->is_chosen && weight < thinning->step) {
			light[count++] = sample;
			light_weight += weight;
		}
	}
	if (light_weight >= LEAST_POINTS_TO_SORT * thinning->step)
		qsort(light, count, sizeof(void *), compare_callers);
	for (size_t i = 0; i < count; i++) {
		struct skimmed_sample *sample = light[i];
		struct thinning_line **line = &lines[sample->labels];
		double length = bulk_of_sample(sample, type_count).weight / thinning->step;

		*line = *line ?: line_of(thinning, outline, sample->labels);
		if (!*line)
			return error_oom();

		unsigned int points = count_points(thinning, *line, length);
		sample->is_chosen = points > 0;
		for (size_t type = 0; points && type < type_count; type++)
			sample->values[type] = to_value(floor(
				(double)sample->values[type] * points / length + draw(thinning)));
	}
	return NULL;
}

static size_t count_chosen(const struct skim *skim)
{
	size_t count = 0;

	vector_for_each(sample, &skim->samples)
		count += sample->is_chosen;
	return count;
}

struct error *thinning_take(struct thinning *thinning, struct skim *skim,
			    const struct profile *outline, struct profile **out)
{
	size_t type_count = outline->sample_types.count;
	AUTO_FREE long double *totals = calloc(type_count, sizeof(*totals));
	size_t offered_count = count_chosen(skim);

	if (!totals)
		return error_oom();
	while (thinning->totals.count < type_count) {
		if (!vector_push(&thinning->totals, 0))
			return error_oom();
	}
	vector_for_each(sample, &skim->samples) {
		for (size_t type = 0; sample->is_chosen && type < type_count; type++)
			totals[type] += sample->values[type];
	}
	if (thinning->step > 0)
		TRY(thin(thinning, skim, outline));
	TRY(skim_take_chosen(skim, out));
	for (size_t type = 0; type < type_count; type++)
		thinning->totals.items[type] += totals[type];
	thinning->offered_count += offered_count;
	thinning->kept_count += count_chosen(skim);
	return NULL;
}

static void restore_total(struct profile *sum, size_t type, long double wanted)
{
	long double total = 0;
	long double so_far = 0;
	long double given = 0;

	table_for_each(struct profile_sample, sample, &sum->samples)
		total += sample->values[type];
	if (total <= 0)
		return;
	/* Rounding the running total, not each value, keeps the sum exact. */
	table_for_each(struct profile_sample, sample, &sum->samples) {
		so_far += sample->values[type];
		sample->values[type] = to_value(roundl(so_far / total * wanted) - given);
		given += sample->values[type];
	}
}

void thinning_restore_totals(const struct thinning *thinning, struct profile *sum)
{
	for (size_t type = 0; thinning->step > 0 && type < thinning->totals.count; type++)
		restore_total(sum, type, thinning->totals.items[type]);
}

void thinning_clear(struct thinning *thinning)
{
	vector_free(&thinning->totals);
}
