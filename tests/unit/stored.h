#pragma once

/* Profiles that come from text, and random ones, for the tests of reading and reshaping. */

#include "profiles.h"

#include "format/input.h"
#include "profile/model.h"

#define SEEDS 200

static inline struct profile *parsed_bytes(const char *bytes, size_t size)
{
	struct profile *profile = NULL;

	assert_ok(input_parse(bytes, size, "in", &profile));
	return profile;
}

static inline struct profile *parsed(const char *text)
{
	return parsed_bytes(text, strlen(text));
}

/* Consumes the profile. */
static inline void assert_folded(struct profile *profile, const char *expected)
{
	char *text = render(profile, FORMAT_FOLDED, false, NULL);

	assert_string_equal(text, expected);
	free(text);
}

/* Consumes the error. */
static inline void assert_fails(struct error *error, const char *cause)
{
	if (!error)
		fail_msg("no error about '%s'", cause);
	else
		assert_contains(error->cause, cause);
	error_free(error);
}

static inline int64_t total_of(const struct profile *profile, size_t type)
{
	int64_t total = 0;

	table_for_each(struct profile_sample, sample, &profile->samples)
		total += sample->values[type];
	return total;
}

static inline size_t below(unsigned *seed, size_t bound)
{
	return ((size_t)rand_r(seed) >> 4) % bound;
}

#define PICK(seed, array) ((array)[below(seed, ARRAY_SIZE(array))])
#define MAX_RANDOM_DEPTH 12

static inline size_t random_stack(unsigned *seed, struct frame frames[MAX_RANDOM_DEPTH])
{
	const struct frame choices[] = {
		PYTHON("<module>", "/srv/app.py", 9),
		PYTHON("handle", "/srv/my (copy)/app.py", 4),
		PYTHON("d\u00e9j\u00e0", "/lib/django/base.py", 70),
		PYTHON("a;b\n\"\\\xff", "<string>", 0),
		NATIVE("deflate", &libz, 0x3100),
		NATIVE("std::vector<int, std::allocator<int> >::at", &program, 0x1100),
		FRAME(FRAME_NATIVE, "step", "/src/z.h", .module = &libz, .address = 0x3100,
		      .line = 3, .is_inlined = true),
		FRAME(FRAME_NATIVE, "libz.so.1+0x3a00", "", .module = &libz, .address = 0x3a00,
		      .is_unnamed = true),
		NATIVE("worker 3", NULL, 0),
		KERNEL("vfs_read"),
		MARKER("[truncated: bad frame]"),
	};
	size_t depth = below(seed, MAX_RANDOM_DEPTH + 1);

	for (size_t i = 0; i < depth; i++) {
		frames[i] = PICK(seed, choices);
		frames[i].is_inlined &= i > 0 && frames[i - 1].address == frames[i].address;
	}
	return depth;
}

static inline void add_random_sample(struct profile *profile, unsigned *seed,
				     const struct frame *frames, size_t depth)
{
	const struct label labels[] = { { "tid", NULL, (int64_t)below(seed, 3) },
					{ "thread", "main", 0 } };
	int64_t samples = 1 + (int64_t)below(seed, 50);

	add_labelled(profile, samples, frames, depth, labels, below(seed, 3));
}

static inline struct profile *random_profile(unsigned seed)
{
	struct profile *profile = new_cpu_profile();

	for (size_t count = 1 + below(&seed, 40); count; count--) {
		struct frame frames[MAX_RANDOM_DEPTH];

		add_random_sample(profile, &seed, frames, random_stack(&seed, frames));
	}
	return profile;
}
