/* Austin's text. It looks like folded stacks, but a line is one sample of one thread, and what ends
 * it is microseconds or bytes, as a comment at the top says. */

#include <errno.h>

#include "base/lines.h"
#include "format/folded/spellings.h"
#include "format/readers.h"

#define NS_PER_MICROSECOND 1000
#define MAX_TYPES 4

enum quantity {
	CPU,
	WALL,
	RELEASED,
	ALLOCATED,
};

static const struct value_type types[] = {
	[CPU] = { "cpu", "microseconds" },
	[WALL] = { "wall", "microseconds" },
	[RELEASED] = { "released", "bytes" },
	[ALLOCATED] = { "allocated", "bytes" },
};

static const struct mode {
	const char *name;
	const char *metrics; /* in their order on a line: time, whether idle, change of memory */
	size_t type_count;
	enum quantity quantities[MAX_TYPES]; /* the default one last */
} modes[] = {
	{ "wall", "t", 1, { WALL } },
	{ "cpu", "t", 1, { CPU } },
	{ "memory", "m", 2, { RELEASED, ALLOCATED } },
	{ "full", "tim", 4, { RELEASED, ALLOCATED, CPU, WALL } },
};

struct reader {
	struct stack_builder builder;
	const struct mode *mode;
	bool has_native_frames;
};

/* The length of the start of a sample, PPID;TTHREAD, or 0. */
static size_t heading_length(const char *line)
{
	size_t pid = *line == 'P' ? strspn(line + 1, "0123456789") : 0;
	size_t length = 1 + pid + strlen(";T");

	if (!pid || !starts_with(line + 1 + pid, ";T"))
		return 0;

	size_t thread = strspn(line + length, "0123456789abcdef:");
	length += thread;
	return thread && line[length] && strchr("; \t", line[length]) ? length : 0;
}

bool austin_is_format_of(const char *text)
{
	for (const char *line = text; *line; line += strcspn(line, "\r\n")) {
		line += strspn(line, " \t\r\n");
		if (starts_with(line, "# austin:"))
			return true;
		if (*line != '#')
			return heading_length(line);
	}
	return false;
}

static struct error *set_mode(struct reader *reader, const char *name)
{
	const struct mode *mode = modes;

	while (mode < modes + ARRAY_SIZE(modes) && !equals(mode->name, name))
		mode++;
	if (mode == modes + ARRAY_SIZE(modes))
		return error_new(EBADMSG, "record in wall, cpu, memory or full mode",
				 "Austin's mode '%.40s' is not known", name);
	if (reader->mode && reader->mode != mode)
		return error_new(EBADMSG, "keep each recording in a file of its own",
				 "the mode changes from %s to %s", reader->mode->name, name);
	for (size_t i = 0; !reader->mode && i < mode->type_count; i++)
		TRY(profile_add_type(reader->builder.profile, types[mode->quantities[i]].type,
				     types[mode->quantities[i]].unit));
	reader->mode = mode;
	return NULL;
}

static struct error *read_comment(struct reader *reader, char *value)
{
	struct profile *profile = reader->builder.profile;
	const char *key = lines_trim(strsep(&value, ":"));
	int64_t ns;

	if (!value)
		return NULL;
	if (equals(key, "mode"))
		return set_mode(reader, lines_trim(value));
	reader->has_native_frames |= equals(key, "map");
	if (equals(key, "duration") &&
	    (__builtin_mul_overflow(strtoll(value, NULL, 10), NS_PER_MICROSECOND, &ns) ||
	     __builtin_add_overflow(profile->duration_ns, ns, &profile->duration_ns)))
		profile->duration_ns = 0;
	return NULL;
}

static bool read_metrics(const struct mode *mode, const char *text, int64_t values[MAX_TYPES])
{
	int64_t amounts[ARRAY_SIZE(types)] = { 0 };

	for (const char *metric = mode->metrics; *metric; metric++) {
		char *end;

		errno = 0;

		int64_t number = strtoll(text, &end, 10);
		if (errno || end == text || *end != (metric[1] ? ',' : '\0') || number == INT64_MIN)
			return false;
		text = end + 1;
		if (*metric == 't')
			amounts[CPU] = amounts[WALL] = number;
		else if (*metric == 'm')
			amounts[number < 0 ? RELEASED : ALLOCATED] = llabs(number);
		else if (number)
			amounts[CPU] = 0;
	}
	for (size_t i = 0; i < mode->type_count; i++)
		values[i] = amounts[mode->quantities[i]];
	return true;
}

/* The thread is INTERPRETER:ID. Older versions have only an address. */
static struct stack_owner take_owner(char **frames)
{
	struct stack_owner owner = { .process = strsep(frames, ";") };

	owner.thread = strsep(frames, ";");
	owner.pid = strtoll(owner.process + 1, NULL, 10);

	const char *id = strchr(owner.thread, ':');
	if (id && !id[1 + strspn(id + 1, "0123456789")])
		owner.tid = strtoll(id + 1, NULL, 10);
	return owner;
}

static struct error *read_line(void *context, char *line, size_t number)
{
	struct reader *reader = context;
	char *metrics = line + strlen(line);
	int64_t values[MAX_TYPES];

	(void)number;
	if (*line == '#')
		return read_comment(reader, line + 1);
	if (!heading_length(line))
		return error_new(EBADMSG, "have Austin write to a file of its own, with -o",
				 "it is not one of Austin's samples, which start like 'P7;T0:7'");
	if (!reader->mode)
		return error_new(EBADMSG, "put '# mode: wall', or cpu, memory or full, above it",
				 "it is a sample of Austin's, but nothing says what it measures");
	while (metrics > line && !strchr(" \t", metrics[-1]))
		metrics--;
	if (metrics == line || !read_metrics(reader->mode, metrics, values))
		return error_new(EBADMSG, "remove the line if it was cut short",
				 "it ends in '%.40s', which is not what Austin writes in %s mode",
				 metrics, reader->mode->name);
	*metrics = '\0';
	line = lines_trim(line);

	struct stack_owner owner = take_owner(&line);
	reader->builder.stack.count = 0;
	while (line)
		TRY(stack_builder_push_spelled(&reader->builder, lines_trim(strsep(&line, ";")),
					       reader->has_native_frames ? parse_mixed_colon_frame
									 : parse_colon_frame));
	return stack_builder_add(&reader->builder, &owner, values);
}

struct error *austin_read(struct profile *profile, char *text, const char *name)
{
	struct reader reader = { .builder.profile = profile };
	struct error *error = lines_visit(text, name, read_line, &reader);

	stack_builder_clear(&reader.builder);
	if (!error && !reader.mode)
		return error_new(EBADMSG, "record again",
				 "%s has only the start of Austin's header", name);
	return error;
}
