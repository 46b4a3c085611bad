/* Folded stacks, with the spellings of frames that folded.c writes taken apart again. */

#include <ctype.h>
#include <errno.h>

#include "base/lines.h"
#include "format/input.h"
#include "format/readers.h"
#include "profile/frames.h"
#include "stack/plumbing.h"

#define DIGITS "0123456789"
#define KERNEL_SUFFIX "_[k]"
#define LINE_CURE "folded stacks look like 'main;work 12'; pprof and its JSON form are read too"

struct reader {
	struct profile *profile;
	struct table locations; /* by spelling */
	VECTOR(uint32_t) stack;
	size_t line_count;
	size_t lines_with_two_counts;
	bool looks_like_comparison;
};

/* Cuts " (PLACE)" off the end of a name, and gives PLACE. */
static char *cut_place(char *name)
{
	char *close = name + strlen(name) - 1;
	size_t depth = 0;

	if (*close != ')')
		return NULL;
	for (char *at = close; at > name + 1; at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth)
			continue;
		if (at[-1] != ' ')
			return NULL;
		at[-1] = '\0';
		*close = '\0';
		return at + 1;
	}
	return NULL;
}

/* Cuts ":LINE" off the end of a place, and gives LINE or 0. */
static uint32_t cut_line(char *place)
{
	char *colon = strrchr(place, ':');

	if (!colon || colon == place || colon[1 + strspn(colon + 1, DIGITS)])
		return 0;

	unsigned long line = strtoul(colon + 1, NULL, 10);
	if (!line || line > UINT32_MAX)
		return 0;
	*colon = '\0';
	return (uint32_t)line;
}

static bool is_python_file(const char *file)
{
	return ends_with(file, ".py") || ends_with(file, ".pyw") || ends_with(file, ".pyc") ||
	       ends_with(file, ".py:0") || (*file == '<' && ends_with(file, ">"));
}

/* Fills in a frame that is spelled NAME (PLACE), unless PLACE is not one. */
static void read_place(char *name, struct frame *frame, struct frame_module *module)
{
	char *place = cut_place(name);

	if (!place || !*place)
		return;
	frame->line = cut_line(place);
	/* Scripts lack an extension, and so do the headers of C++. */
	if (is_python_file(place) ||
	    (frame->line && !strchr(base_name(place), '.') && !strchr(name, ':')))
		frame->kind = FRAME_PYTHON;
	if (frame_is_managed(frame) || frame->line) {
		frame->file = place;
	} else if (*place == '/' || !strpbrk(place, "/ ,()*&<:")) {
		module->path = place;
		frame->module = module;
	} else {
		return;
	}
	frame->name = name;
}

/* `scratch` is a copy of `spelling`, for the frame to borrow parts of. */
static void read_frame(const char *spelling, char *scratch, struct frame *frame,
		       struct frame_module *module)
{
	if (ends_with(spelling, KERNEL_SUFFIX)) {
		scratch[strlen(scratch) - strlen(KERNEL_SUFFIX)] = '\0';
		frame->kind = FRAME_KERNEL;
		frame->name = scratch;
	} else if (!*spelling || (*spelling == '[' && ends_with(spelling, "]"))) {
		frame->kind = FRAME_MARKER;
	} else if (!name_ends_in_offset(spelling)) {
		read_place(scratch, frame, module);
	} else if (strstr(spelling, ".so")) {
		*strrchr(scratch, '+') = '\0';
		module->path = scratch;
		frame->module = module;
	}
}

/* 0 when memory runs out. */
static uint32_t location_of(struct reader *reader, const char *spelling)
{
	uint32_t *known =
		table_ensure(&reader->locations, spelling, strlen(spelling), sizeof(*known));

	if (!known || *known)
		return known ? *known : 0;

	AUTO_FREE char *scratch = strdup(spelling);
	struct frame_module module = { .build_id = "" };
	struct frame frame = {
		.kind = FRAME_NATIVE, .name = spelling, .system_name = "", .file = ""
	};
	if (!scratch)
		return 0;
	read_frame(spelling, scratch, &frame, &module);
	if (frame.module)
		module.roles = plumbing_roles_by_path(module.path);

	size_t depth;
	uint32_t stack = profile_intern_frames(reader->profile, &frame, 1);
	return *known = stack ? *profile_stack(reader->profile, stack, &depth) : 0;
}

static struct error *add_stack(struct reader *reader, char *frames, int64_t count)
{
	struct profile *profile = reader->profile;
	struct profile_label no_label;
	size_t depth = *frames != '\0';

	for (const char *at = frames; *at; at++)
		depth += *at == ';';
	if (depth > MAX_INPUT_DEPTH)
		return error_new(EFBIG, NULL, "the stack is past the limit of %d frames",
				 MAX_INPUT_DEPTH);
	if (!vector_reserve(&reader->stack, depth + 1))
		return error_oom();
	for (size_t i = depth; i--;) {
		reader->stack.items[i] = location_of(reader, lines_trim(strsep(&frames, ";")));
		if (!reader->stack.items[i])
			return error_oom();
	}

	uint32_t stack = profile_intern_stack(profile, reader->stack.items, depth);
	return profile_add_sample(profile, stack, profile_intern_labels(profile, &no_label, 0),
				  &count);
}

static char *last_word(char *line)
{
	char *word = line + strlen(line);

	while (word > line && !isblank((unsigned char)word[-1]) &&
	       !(word > line + 1 && starts_with(word - 2, "\u00a0")))
		word--;
	return word;
}

static bool parse_count(const char *word, int64_t *count)
{
	char *end;

	errno = 0;
	*count = strtoll(word, &end, 10);
	/* Some tools count in floating point. With three zeros, it could mean thousands. */
	return !errno && end > word && (!*end || equals(end, ".0") || equals(end, ".00"));
}

/* "worker 3 12" is a count of 12, unless all lines are like it and one cannot be meant so. */
static void note_second_count(struct reader *reader, char *frames, int64_t count)
{
	const char *word = last_word(frames);
	int64_t other;

	if (word < frames + 2 || !parse_count(word, &other))
		return;
	reader->lines_with_two_counts++;
	reader->looks_like_comparison |= !count || word[-2] == ')' || word[-2] == ']';
}

static struct error *read_line(void *context, char *line, size_t number)
{
	struct reader *reader = context;
	char *word = last_word(line);
	int64_t count;
	bool has_count = parse_count(word, &count);

	(void)number;
	if (*line == '#' && (!has_count || line[1] == '#' || isblank((unsigned char)line[1])))
		return NULL;
	if (!has_count)
		return error_new(EBADMSG, LINE_CURE,
				 "it ends in '%.40s', which is not a whole count", word);
	*word = '\0';
	line = lines_trim(line);
	reader->line_count++;
	note_second_count(reader, line, count);
	return add_stack(reader, line, count);
}

struct error *folded_read(struct profile *profile, char *text, const char *name)
{
	struct reader reader = { .profile = profile };
	struct profile_value_type type;

	type.type = profile_intern_string(profile, "samples");
	type.unit = profile_intern_string(profile, "count");
	if (!vector_push(&profile->sample_types, type))
		return error_oom();

	struct error *error = lines_visit(text, name, read_line, &reader);
	table_clear(&reader.locations);
	vector_free(&reader.stack);
	if (error)
		return error;
	if (!reader.line_count)
		return error_new(EBADMSG, INPUT_KIND_CURE, "%s is empty", name);
	if (reader.looks_like_comparison && reader.lines_with_two_counts == reader.line_count)
		return error_new(EBADMSG, "keep a comparison as pprof or json to read it again",
				 "%s has two counts on each line", name);
	return NULL;
}
