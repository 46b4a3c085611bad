/* Reading speedscope's format. Each of its profiles is taken for a thread. */

#include <errno.h>

#include "format/input.h"
#include "format/readers.h"
#include "format/timeline/reading.h"

struct reader {
	struct timeline_reader timeline;
	VECTOR(uint32_t) locations; /* by the frame's index */
	VECTOR(size_t) open;        /* the indexes of the frames that events have opened */
	struct stack_owner owner;
};

static struct error *damaged(const char *problem)
{
	return error_new(EBADMSG, INPUT_KIND_CURE, "%s", problem);
}

static struct error *read_index(const struct reader *reader, const json_t *number, size_t *index)
{
	*index = (size_t)whole_number(number, -1);
	return *index < reader->locations.count ? NULL : damaged("a frame is missing");
}

static struct error *push(struct reader *reader, size_t index)
{
	uint32_t location = reader->locations.items[index];

	return location ? stack_builder_push(&reader->timeline.builder, location) : NULL;
}

static struct error *read_samples(struct reader *reader, const json_t *profile)
{
	const json_t *samples = json_object_get(profile, "samples");
	const json_t *weights = json_object_get(profile, "weights");

	if (!json_is_array(samples) || json_array_size(samples) != json_array_size(weights))
		return damaged("it does not have one weight for each sample");
	for (size_t i = 0; i < json_array_size(samples); i++) {
		const json_t *stack = json_array_get(samples, i);
		int64_t weight = 0;
		size_t index = 0;

		reader->timeline.builder.stack.count = 0;
		for (size_t depth = 0; depth < json_array_size(stack); depth++) {
			TRY(read_index(reader, json_array_get(stack, depth), &index));
			TRY(push(reader, index));
		}
		TRY(timeline_number(&reader->timeline, json_array_get(weights, i), &weight));
		TRY(stack_builder_add(&reader->timeline.builder, &reader->owner, &weight));
	}
	return NULL;
}

static struct error *follow_event(struct reader *reader, const json_t *event)
{
	const char *type = text_member(event, "type");
	size_t index = 0;

	TRY(read_index(reader, json_object_get(event, "frame"), &index));
	if (equals(type, "O"))
		return vector_push(&reader->open, index) ? push(reader, index) : error_oom();
	if (!equals(type, "C") || !reader->open.count ||
	    reader->open.items[--reader->open.count] != index)
		return damaged("an event does not close the innermost frame");
	reader->timeline.builder.stack.count -= reader->locations.items[index] != 0;
	return NULL;
}

static struct error *read_events(struct reader *reader, const json_t *profile)
{
	const json_t *events = json_object_get(profile, "events");
	int64_t last = 0;

	reader->timeline.builder.stack.count = 0;
	for (size_t i = 0; i < json_array_size(events); i++) {
		int64_t at = 0;

		TRY(timeline_amount(&reader->timeline, json_array_get(events, i), "at", &at));
		if (i && at < last)
			return damaged("its events are not in time order");
		if (reader->open.count && at > last)
			TRY(stack_builder_add(&reader->timeline.builder, &reader->owner,
					      &(int64_t){ at - last }));
		TRY(follow_event(reader, json_array_get(events, i)));
		last = at;
	}
	return reader->open.count ? damaged("a frame is never closed") : NULL;
}

static struct error *read_profile(struct reader *reader, const json_t *profile, const char *unit)
{
	const char *type = text_member(profile, "type");

	if (!equals(text_member(profile, "unit"), unit))
		return error_new(EBADMSG, "keep the profiles of one unit, and remove the others",
				 "it is in '%.40s' and the first in '%.40s'",
				 text_member(profile, "unit"), unit);
	reader->owner.thread = text_member(profile, "name");
	if (equals(type, "sampled"))
		return read_samples(reader, profile);
	return equals(type, "evented") ? read_events(reader, profile)
				       : damaged("it is neither sampled nor evented");
}

static struct error *read_file(struct reader *reader, const json_t *root)
{
	const json_t *frames = json_object_get(json_object_get(root, "shared"), "frames");
	const json_t *profiles = json_object_get(root, "profiles");
	const char *unit = text_member(json_array_get(profiles, 0), "unit");

	if (!json_array_size(profiles))
		return damaged("it is speedscope's JSON, but has no profiles");
	TRY(timeline_set_type(&reader->timeline, text_member(root, "name"), unit));
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *frame = json_array_get(frames, i);
		uint32_t location = 0;

		TRY(timeline_location(&reader->timeline, text_member(frame, "name"),
				      text_member(frame, "kind"), frame, &location));
		if (!vector_push(&reader->locations, location))
			return error_oom();
	}
	for (size_t i = 0; i < json_array_size(profiles); i++) {
		struct error *error = read_profile(reader, json_array_get(profiles, i), unit);

		if (error)
			return error_wrap(error, "profiles[%zu]", i);
	}
	return NULL;
}

bool speedscope_is_format_of(const json_t *root)
{
	return json_object_get(root, "profiles") && json_object_get(root, "shared");
}

struct error *speedscope_read(struct profile *profile, const json_t *root)
{
	struct reader reader = {
		.timeline = { .builder.profile = profile,
			      .is_own = equals(text_member(root, "exporter"), "stacktap") },
	};
	struct error *error = read_file(&reader, root);

	stack_builder_clear(&reader.timeline.builder);
	vector_free(&reader.locations);
	vector_free(&reader.open);
	return error;
}
