#pragma once

/* Small profiles for the tests of the model and the formats. */

#include "unit.h"

#include "format/format.h"

#define PERIOD_NS 10000000

#define FRAME(frame_kind, frame_name, frame_file, ...) \
	((struct frame){ .kind = (frame_kind),         \
			 .name = (frame_name),         \
			 .short_name = (frame_name),   \
			 .system_name = "",            \
			 .file = (frame_file),         \
			 __VA_ARGS__ })
#define PYTHON(name, file, number) FRAME(FRAME_PYTHON, name, file, .line = (number))
#define NATIVE(name, in, at) FRAME(FRAME_NATIVE, name, "", .module = (in), .address = (at))
#define KERNEL(name) FRAME(FRAME_KERNEL, name, "")
#define MARKER(name) FRAME(FRAME_MARKER, name, "")

#define ADD(profile, samples, ...)                                     \
	do {                                                           \
		const struct frame added[] = { __VA_ARGS__ };          \
		add_stack(profile, samples, added, ARRAY_SIZE(added)); \
	} while (0)

#define assert_contains(text, part)                              \
	do {                                                     \
		if (!strstr(text, part))                         \
			fail_msg("no '%s' in:\n%s", part, text); \
	} while (0)

static const struct frame_module libz = {
	"/lib/libz.so.1", "ab12", 0x3000, 0x9000, 0x3000, false, 0
};
static const struct frame_module program = { "/bin/app", "cd34", 0x1000, 0x2000, 0x1000, true, 0 };

/* Two seconds at 100 Hz. */
static inline struct profile *new_cpu_profile(void)
{
	const struct value_type types[] = { { "samples", "count" }, { "cpu", "nanoseconds" } };
	const struct profile_header header = {
		types, 2, types[1], PERIOD_NS, 1700000000000000000, 2000000000
	};
	struct profile *profile = NULL;

	assert_ok(profile_new(&header, &profile));
	return profile;
}

static inline void add_labelled(struct profile *profile, int64_t samples,
				const struct frame *frames, size_t count,
				const struct label *labels, size_t label_count)
{
	const int64_t values[] = { samples, samples * PERIOD_NS };

	assert_ok(profile_add(profile, frames, count, labels, label_count, values));
}

static inline void add_stack(struct profile *profile, int64_t samples, const struct frame *frames,
			     size_t count)
{
	add_labelled(profile, samples, frames, count, NULL, 0);
}

/* Consumes the profile. `size` may be NULL. */
static inline char *render(struct profile *profile, enum format format, bool color, size_t *size)
{
	const struct format_options options = { .color = color };
	char *text = NULL;
	size_t unused;
	FILE *stream = open_memstream(&text, size ? size : &unused);

	assert_ok(format_write_profile(format, profile, &options, stream));
	assert_int_equal(fclose(stream), 0);
	profile_free(profile);
	return text;
}
