#include "format/timeline/reading.h"

#include <errno.h>
#include <math.h>

#include "format/folded/spellings.h"
#include "format/input.h"
#include "profile/units.h"

/* So that the difference of two fits as well. */
#define LARGEST_AMOUNT 0x1p62L

int64_t whole_number(const json_t *number, int64_t otherwise)
{
	double real = json_real_value(number);

	if (json_is_integer(number))
		return json_integer_value(number);
	return json_is_real(number) && real == trunc(real) && fabs(real) < LARGEST_AMOUNT
		       ? (int64_t)real
		       : otherwise;
}

struct error *timeline_set_type(struct timeline_reader *reader, const char *title, const char *unit)
{
	struct profile *profile = reader->builder.profile;
	const char *slash = reader->is_own ? strchr(title, '/') : NULL;
	AUTO_FREE char *own_type = slash ? strndup(title, (size_t)(slash - title)) : NULL;
	AUTO_FREE char *own_unit = slash ? strndup(slash + 1, strcspn(slash + 1, ",")) : NULL;
	int64_t ns = unit_size_in(unit, "nanoseconds");

	if (slash && (!own_type || !own_unit))
		return error_oom();
	reader->factor = 1;
	/* stacktap writes a unit that is not of time as it is, whatever the format calls it. */
	if (slash && !unit_size_in(own_unit, "nanoseconds"))
		return profile_add_type(profile, own_type, own_unit);
	if (ns) {
		reader->factor = ns;
		return profile_add_type(profile, own_type ?: "time", "nanoseconds");
	}
	if (equals(unit, "bytes"))
		return profile_add_type(profile, "space", "bytes");
	if (!equals(unit, "none"))
		return error_new(EBADMSG, INPUT_KIND_CURE, "the unit '%.40s' is not known", unit);
	reader->factor = unit_parts_of_one(UNIT_THOUSANDTHS);
	return profile_add_type(profile, "samples", UNIT_THOUSANDTHS);
}

struct error *timeline_number(const struct timeline_reader *reader, const json_t *number,
			      int64_t *amount)
{
	long double scaled =
		reader->factor * (json_is_integer(number) ? (long double)json_integer_value(number)
							  : json_real_value(number));

	if (!json_is_number(number) || fabsl(scaled) >= LARGEST_AMOUNT)
		return error_new(EBADMSG, INPUT_KIND_CURE,
				 "expected a number that fits in 62 bits");
	*amount = llroundl(scaled);
	return NULL;
}

struct error *timeline_amount(const struct timeline_reader *reader, const json_t *object,
			      const char *key, int64_t *amount)
{
	struct error *error = timeline_number(reader, json_object_get(object, key), amount);

	return error ? error_wrap(error, "%s", key) : NULL;
}

static enum frame_kind kind_of(const struct frame *frame, const char *stated)
{
	for (enum frame_kind kind = FRAME_PYTHON; kind < FRAME_KIND_COUNT; kind++) {
		if (equals(stated, frame_kind_name(kind)))
			return kind;
	}
	if (!*frame->file && *frame->name == '[' && ends_with(frame->name, "]"))
		return FRAME_MARKER;
	return guess_kind(frame->name, frame->file, frame->line);
}

struct error *timeline_location(struct timeline_reader *reader, const char *name, const char *kind,
				const json_t *place, uint32_t *location)
{
	int64_t line = whole_number(json_object_get(place, "line"), 0);
	struct frame frame = frame_named(FRAME_NATIVE, name);
	struct frame_module module;

	*location = 0;
	frame.file = text_member(place, json_object_get(place, "file") ? "file" : "filename");
	if (!*frame.file && (is_py_spy_heading(name) || equals(name, "[not in time order]")))
		return NULL;
	frame.line = line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
	frame.kind = kind_of(&frame, kind);
	if (frame.kind == FRAME_NATIVE && *frame.file && !frame.line) {
		frame_set_library(&frame, &module, frame.file);
		frame.file = "";
	}
	/* A slice of stacktap's has the first line of its function, not the one that ran. */
	if (reader->is_own) {
		frame.start_line = frame.line;
		frame.line = 0;
	}
	*location = stack_builder_location(&reader->builder, &frame);
	return *location ? NULL : error_oom();
}
