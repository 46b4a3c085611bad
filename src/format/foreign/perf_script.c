/* The text of `perf script`, with its default fields. A sample is a heading,
 *
 *     COMMAND [PID/]TID [[CPU]] TIME: [PERIOD] EVENT:
 *
 * and then frames of the form ADDRESS SYMBOL (FILE): one on the same line, or a line for each from
 * the innermost. */

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/marker.h"
#include "format/readers.h"
#include "format/stack_builder.h"
#include "profile/frames.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define MAX_HEADING 1024
#define FIELDS_CURE "run perf script with its default fields"

struct heading {
	struct stack_owner owner;
	double time;
	int64_t period; /* 0 if it is not shown */
	const char *event;
	char *rest;
};

struct reader {
	struct stack_builder builder; /* its stack is innermost first until the sample ends */
	struct heading first;
	struct heading sample;
	double earliest;
	double latest;
};

/* The first word of the form SECONDS.FRACTION: */
static char *find_time(char *line)
{
	for (char *at = strchr(line, ' '); at; at = strchr(at + 1, ' ')) {
		size_t whole = strspn(at + 1, DIGITS);
		size_t fraction =
			whole && at[1 + whole] == '.' ? strspn(at + 2 + whole, DIGITS) : 0;

		if (fraction && starts_with(at + 2 + whole + fraction, ": "))
			return at + 1;
	}
	return NULL;
}

/* The start of the last word before `end`. */
static char *word_before(const char *line, char *end)
{
	while (end > line && end[-1] == ' ')
		end--;
	while (end > line && end[-1] != ' ')
		end--;
	return end;
}

/* The line is changed only if it is a heading. */
static bool parse_heading(char *line, struct heading *heading)
{
	char *time = find_time(line);
	char *end;

	if (!time)
		return false;

	char *ids = word_before(line, time);
	if (*ids == '[')
		ids = word_before(line, ids);
	if (ids == line || !isdigit((unsigned char)ids[*ids == '-']))
		return false;

	struct heading found = { .owner.tid = strtoll(ids, &end, 10) };
	if (*end == '/') {
		found.owner.pid = found.owner.tid;
		found.owner.tid = strtoll(end + 1, &end, 10);
	}
	if (*end != ' ')
		return false;
	found.time = strtod(time, &end);
	found.period = strtoll(end + 1, &end, 10);

	char *event = end + strspn(end, " ");
	end = event + strcspn(event, " ");
	if (end == event || end[-1] != ':')
		return false;
	end[-1] = ids[-1] = '\0';
	found.owner.thread = lines_trim(line);
	found.event = event;
	found.rest = lines_trim(end);
	*heading = found;
	return true;
}

bool perf_script_is_format_of(const char *text)
{
	char line[MAX_HEADING] = "";
	struct heading heading;

	for (text += strspn(text, " \t\r\n"); *text == '#'; text += strspn(text, " \t\r\n"))
		text += strcspn(text, "\r\n");
	memcpy(line, text, MIN(strcspn(text, "\r\n"), sizeof(line) - 1));
	return parse_heading(line, &heading);
}

/* SYMBOL+0xOFFSET (FILE). Both can have brackets, but only a path has " (/". */
static void parse_frame(const char *spelling, char *symbol, struct frame *frame,
			struct frame_module *module)
{
	char *file = strstr(symbol, " (/") ?: strstr(symbol, " ([");

	(void)spelling;
	if (!file && ends_with(symbol, " (inlined)"))
		file = strrchr(symbol, ' ');
	if (file) {
		*file = '\0';
		file += strlen(" (");
		file[strlen(file) - 1] = '\0';
	}
	if (name_ends_in_offset(symbol))
		*strrchr(symbol, '+') = '\0';

	/* With -X perf, Python names its trampolines py::FUNCTION:FILE. */
	char *colon = starts_with(symbol, "py::") ? strchr(symbol + strlen("py::"), ':') : NULL;
	*frame = frame_named(FRAME_NATIVE, symbol);
	if (colon) {
		*colon = '\0';
		*frame = frame_named(FRAME_PYTHON, symbol + strlen("py::"));
		frame->file = colon + 1;
	} else if (file && !equals(file, "inlined") && !equals(file, "[unknown]")) {
		frame_set_library(frame, module, file);
	} else if (equals(symbol, "[unknown]")) {
		*frame = *marker_frame(MARKER_UNKNOWN_NATIVE);
	}
}

static void parse_kernel_frame(const char *spelling, char *symbol, struct frame *frame,
			       struct frame_module *module)
{
	parse_frame(spelling, symbol, frame, module);
	frame->kind = FRAME_KERNEL;
	if (frame->module && starts_with(module->path, "[kernel"))
		frame->module = NULL;
}

static bool is_frame(const char *line)
{
	size_t digits = strspn(line, HEX_DIGITS);

	return digits && line[digits] == ' ' && ends_with(line, ")");
}

static struct error *add_frame(struct reader *reader, char *line)
{
	char *symbol;
	bool is_kernel = strtoull(line, &symbol, 16) >> 63;

	return stack_builder_push_spelled(&reader->builder, lines_trim(symbol),
					  is_kernel ? parse_kernel_frame : parse_frame);
}

static struct error *end_sample(struct reader *reader)
{
	vector_reverse(&reader->builder.stack);
	TRY(stack_builder_add(&reader->builder, &reader->sample.owner,
			      (const int64_t[]){ 1, reader->sample.period }));
	reader->builder.stack.count = 0;
	return NULL;
}

/* A sample weighs its period, which perf varies to keep up a frequency. */
static struct error *set_types(struct profile *profile, const struct heading *heading)
{
	TRY(profile_add_type(profile, "samples", "count"));
	if (!heading->period)
		return NULL;
	if (starts_with(heading->event, "cpu-clock") || starts_with(heading->event, "task-clock"))
		return profile_add_type(profile, "cpu", "nanoseconds");
	return profile_add_type(profile, heading->event, "count");
}

static struct error *begin_sample(struct reader *reader, const struct heading *heading)
{
	if (reader->first.event) {
		TRY(end_sample(reader));
	} else {
		reader->first = *heading;
		reader->earliest = reader->latest = heading->time;
		TRY(set_types(reader->builder.profile, heading));
	}
	if (!equals(heading->event, reader->first.event))
		return error_new(EBADMSG, "split them with perf script --per-event-dump",
				 "the events %.40s and %.40s cannot be added up",
				 reader->first.event, heading->event);
	reader->sample = *heading;
	reader->earliest = fmin(reader->earliest, heading->time);
	reader->latest = fmax(reader->latest, heading->time);
	return is_frame(heading->rest) ? add_frame(reader, heading->rest) : NULL;
}

static struct error *read_line(void *context, char *line, size_t number)
{
	struct reader *reader = context;
	struct heading heading;

	(void)number;
	if (parse_heading(line, &heading))
		return begin_sample(reader, &heading);
	if (*line == '#')
		return NULL;
	if (reader->first.event && is_frame(line))
		return add_frame(reader, line);
	return error_new(EBADMSG, FIELDS_CURE, "it is neither a sample nor a frame of perf's");
}

struct error *perf_script_read(struct profile *profile, char *text, const char *name)
{
	struct reader reader = { .builder.profile = profile };
	struct error *error = lines_visit(text, name, read_line, &reader);
	double length = (reader.latest - reader.earliest) * NS_PER_SECOND;

	if (!error)
		error = reader.first.event
				? end_sample(&reader)
				: error_new(EBADMSG, FIELDS_CURE, "%s has no samples", name);
	stack_builder_clear(&reader.builder);
	profile->duration_ns = length < 0x1p63 ? llround(length) : 0;
	return error;
}
