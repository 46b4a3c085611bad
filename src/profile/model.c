#include "profile/model.h"

#include <errno.h>

#include "base/text.h"

struct profile *profile_new_blank(void)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (profile && pool_string(&profile->strings, ""))
		return profile;
	profile_free(profile);
	return NULL;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	vector_free(&profile->sample_types);
	vector_free(&profile->comments);
	table_clear(&profile->cells);
	pool_clear(&profile->strings);
	pool_clear(&profile->mappings);
	pool_clear(&profile->functions);
	pool_clear(&profile->locations);
	pool_clear(&profile->stacks);
	pool_clear(&profile->label_sets);
	table_clear(&profile->samples);
	vector_free(&profile->spans);
	free(profile);
}

static uint32_t intern(struct profile *profile, struct pool *pool, const void *bytes, size_t size)
{
	uint32_t number = profile->is_out_of_memory ? POOL_FAILED : pool_intern(pool, bytes, size);

	if (number == POOL_FAILED) {
		profile->is_out_of_memory = true;
		return 0;
	}
	return number + 1;
}

uint32_t profile_intern_string(struct profile *profile, const char *bytes)
{
	if (!*bytes)
		return 0;

	/* Only valid strings are stored, so one that is found needs no check. */
	const uint32_t *known = table_find(&profile->strings.index, bytes, strlen(bytes));
	if (known)
		return *known;

	AUTO_FREE char *valid = text_to_utf8(bytes);
	if (!valid) {
		profile->is_out_of_memory = true;
		return 0;
	}

	uint32_t id = intern(profile, &profile->strings, valid, strlen(valid));
	return id ? id - 1 : 0;
}

uint32_t profile_intern_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
	return intern(profile, &profile->mappings, mapping, sizeof(*mapping));
}

uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function)
{
	return intern(profile, &profile->functions, function, sizeof(*function));
}

uint32_t profile_intern_location(struct profile *profile, const struct profile_location *location)
{
	return intern(profile, &profile->locations, location,
		      sizeof(*location) + location->line_count * sizeof(location->lines[0]));
}

uint32_t profile_intern_stack(struct profile *profile, const uint32_t *locations, size_t count)
{
	return intern(profile, &profile->stacks, locations, count * sizeof(*locations));
}

static int compare_keys(const void *left_label, const void *right_label)
{
	const struct profile_label *left = left_label;
	const struct profile_label *right = right_label;

	return (left->key > right->key) - (left->key < right->key);
}

uint32_t profile_intern_labels(struct profile *profile, struct profile_label *labels, size_t count)
{
	qsort(labels, count, sizeof(*labels), compare_keys);
	return intern(profile, &profile->label_sets, labels, count * sizeof(*labels));
}

void profile_note_cell(struct profile *profile, uint32_t file, uint32_t cell)
{
	if (!file || !cell)
		return;

	uint32_t *known = table_ensure(&profile->cells, &file, sizeof(file), sizeof(*known));
	if (known)
		*known = MAX(*known, cell);
	else
		profile->is_out_of_memory = true;
}

void *profile_scratch(struct profile *profile, size_t count, size_t size)
{
	void *memory = calloc(MAX(count, 1), size);

	profile->is_out_of_memory |= !memory;
	return memory;
}

struct error *profile_check(struct profile *profile)
{
	if (!profile->is_out_of_memory)
		return NULL;
	profile->is_out_of_memory = false;
	return error_oom();
}

struct error *profile_add_sample(struct profile *profile, uint32_t stack, uint32_t labels,
				 const int64_t *values)
{
	TRY(profile_check(profile));

	const uint32_t key[] = { stack, labels };
	size_t count = profile->sample_types.count;
	struct profile_sample *sample = table_ensure(&profile->samples, key, sizeof(key),
						     sizeof(*sample) + count * sizeof(*values));
	if (!sample)
		return error_oom();
	sample->stack = stack;
	sample->labels = labels;

	for (size_t i = 0; i < count; i++) {
		int64_t sum;

		if (__builtin_add_overflow(sample->values[i], values[i], &sum))
			return error_new(EOVERFLOW, "put less into one profile",
					 "a stack's total does not fit in 64 bits");
	}
	for (size_t i = 0; i < count; i++)
		sample->values[i] += values[i];
	return NULL;
}

size_t profile_default_type(const struct profile *profile)
{
	size_t last = profile->sample_types.count - 1;

	for (size_t i = 0; profile->default_sample_type && i < last; i++) {
		if (profile->sample_types.items[i].type == profile->default_sample_type)
			return i;
	}
	return last;
}

size_t profile_count_type(const struct profile *profile)
{
	for (size_t i = 0; i < profile->sample_types.count; i++) {
		if (equals(profile_string(profile, profile->sample_types.items[i].type), "samples"))
			return i;
	}
	return profile_default_type(profile);
}
