#include "profile/frames.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static enum frame_kind kind_in(const char *mapping)
{
	if (equals(mapping, MAPPING_PYTHON))
		return FRAME_PYTHON;
	if (equals(mapping, MAPPING_JAVA))
		return FRAME_JAVA;
	if (equals(mapping, MAPPING_JAVASCRIPT))
		return FRAME_JAVASCRIPT;
	if (equals(mapping, MAPPING_MARKER))
		return FRAME_MARKER;
	/* The second is perf's spelling. */
	if (equals(mapping, MAPPING_KERNEL) || starts_with(mapping, "[kernel.kallsyms]"))
		return FRAME_KERNEL;
	return FRAME_NATIVE;
}

bool name_ends_in_offset(const char *name)
{
	const char *plus = strrchr(name, '+');

	return plus && starts_with(plus, "+0x") && plus[3] &&
	       !plus[3 + strspn(plus + 3, "0123456789abcdef")];
}

static uint32_t position(int64_t number)
{
	return number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* What all the frames of a location have in common. */
static struct frame blank_frame(const struct profile_frames *frames, const struct profile *profile,
				const struct profile_location *location)
{
	struct frame frame = { .kind = FRAME_NATIVE, .name = "", .system_name = "", .file = "" };

	frame.address = location->address;
	frame.is_in_evaluator = location->is_in_evaluator;
	if (location->mapping) {
		const char *file =
			profile_string(profile, profile_mapping(profile, location->mapping)->file);

		frame.kind = kind_in(file);
		if (frame.kind == FRAME_NATIVE && !equals(file, MAPPING_NO_MODULE))
			frame.module = &frames->modules[location->mapping];
	}
	return frame;
}

static void read_line(struct frame *frame, const struct profile *profile,
		      const struct profile_line *line)
{
	const struct profile_function *function = profile_function(profile, line->function);

	frame->name = profile_string(profile, function->name ?: function->system_name);
	if (function->name && function->system_name != function->name)
		frame->system_name = profile_string(profile, function->system_name);
	frame->file = profile_string(profile, function->file);
	frame->cell = profile_cell(profile, (uint32_t)function->file);
	/* Other profilers have no mapping for managed code. */
	if (frame->kind == FRAME_NATIVE && !frame->address) {
		frame->kind = kind_of_source_file(frame->file);
		frame->module = frame_is_managed(frame) ? NULL : frame->module;
	}
	frame->line = position(line->line);
	frame->column = position(line->column);
	frame->start_line = position(function->start_line);
}

static const char *name_by_address(struct profile_frames *frames, const struct profile *profile,
				   const struct profile_location *location)
{
	const struct profile_mapping *mapping =
		location->mapping ? profile_mapping(profile, location->mapping) : NULL;
	char name[NAME_MAX + sizeof("+0x") + 16];

	if (!mapping || !mapping->file)
		snprintf(name, sizeof(name), "[unknown]+0x%" PRIx64, location->address);
	else
		snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX,
			 base_name(profile_string(profile, mapping->file)),
			 location->address - mapping->start + mapping->file_offset);
	return pool_string(&frames->made_names, name);
}

static bool add_frame(struct profile_frames *frames, struct frame *frame)
{
	const char *dot = frame->kind == FRAME_PYTHON ? strrchr(frame->name, '.') : NULL;
	frame->short_name = dot && dot[1] ? dot + 1 : frame->name;
	frame->is_unnamed = !frame_is_managed(frame) && name_ends_in_offset(frame->name);
	frames->kinds |= (kind_set)(1U << frame->kind);
	return vector_push(&frames->all, *frame);
}

static bool add_location(struct profile_frames *frames, const struct profile *profile,
			 const struct profile_location *location)
{
	for (size_t i = 0; i < MAX(location->line_count, 1); i++) {
		struct frame frame = blank_frame(frames, profile, location);

		if (location->line_count)
			read_line(&frame, profile, &location->lines[location->line_count - 1 - i]);
		frame.is_inlined = i > 0;
		if (!*frame.name)
			frame.name = name_by_address(frames, profile, location);
		if (!frame.name || !add_frame(frames, &frame))
			return false;
	}
	return true;
}

static bool fill(struct profile_frames *frames, const struct profile *profile)
{
	frames->modules = calloc(pool_count(&profile->mappings) + 1, sizeof(*frames->modules));
	frames->ends = calloc(pool_count(&profile->locations) + 1, sizeof(*frames->ends));
	if (!frames->modules || !frames->ends)
		return false;

	for (uint32_t id = 1; id <= pool_count(&profile->mappings); id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);

		frames->modules[id] = (struct frame_module){
			.path = profile_string(profile, mapping->file),
			.build_id = profile_string(profile, mapping->build_id),
			.start = mapping->start,
			.limit = mapping->limit,
			.file_offset = mapping->file_offset,
			.is_executable = id == profile->main_mapping,
			.roles = (uint8_t)mapping->roles,
		};
	}
	for (uint32_t id = 1; id <= pool_count(&profile->locations); id++) {
		if (!add_location(frames, profile, profile_location(profile, id)))
			return false;
		frames->ends[id] = frames->all.count;
	}
	return true;
}

struct error *profile_frames_init(struct profile_frames *frames, const struct profile *profile)
{
	*frames = (struct profile_frames){ 0 };
	if (fill(frames, profile))
		return NULL;
	profile_frames_clear(frames);
	return error_oom();
}

void profile_frames_clear(struct profile_frames *frames)
{
	vector_free(&frames->all);
	free(TAKE(frames->ends));
	free(TAKE(frames->modules));
	pool_clear(&frames->made_names);
}
