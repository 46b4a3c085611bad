#include "format/format.h"

#include <errno.h>

#include "format/writers.h"
#include "profile/groups.h"

#define MAX_EXTENSIONS 2
#define MAX_CURE 256

static const struct {
	const char *name;
	const char *extensions[MAX_EXTENSIONS + 1];
	profile_writer *write;
} formats[] = {
	[FORMAT_PPROF] = { "pprof", { ".pb.gz", ".pprof" }, pprof_write },
	[FORMAT_TEXT] = { "text", { ".txt" }, report_write },
	[FORMAT_FOLDED] = { "folded", { ".folded" }, folded_write },
	[FORMAT_JSON] = { "json", { ".json" }, json_write },
	[FORMAT_HTML] = { "html", { ".html" }, html_write },
	[FORMAT_SPEEDSCOPE] = { "speedscope", { ".speedscope.json" }, speedscope_write },
	[FORMAT_TRACE] = { "trace", { ".trace.json" }, trace_write },
};

static void add_choice(char cure[MAX_CURE], const char *choice)
{
	size_t length = strlen(cure);

	snprintf(cure + length, MAX_CURE - length, "%s%s", ends_with(cure, " ") ? "" : ", ",
		 choice);
}

struct error *format_by_name(const char *name, enum format *format)
{
	char cure[MAX_CURE] = "choose one of ";

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (equals(name, formats[i].name)) {
			*format = (enum format)i;
			return NULL;
		}
		add_choice(cure, formats[i].name);
	}
	return error_new(EINVAL, cure, "there is no format '%s'", name);
}

struct error *format_by_extension(const char *path, enum format *format)
{
	char cure[MAX_CURE] = "end the name in one of ";
	size_t longest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		for (const char *const *ending = formats[i].extensions; *ending; ending++) {
			if (ends_with(path, *ending) && strlen(*ending) > longest) {
				longest = strlen(*ending);
				*format = (enum format)i;
			}
			add_choice(cure, *ending);
		}
	}
	if (!longest)
		return error_new(EINVAL, cure, "cannot tell a format from the name '%s'", path);
	return NULL;
}

const char *format_name_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? formats[index].name : NULL;
}

const char *format_extension(enum format format)
{
	return formats[format].extensions[0];
}

bool format_keeps_time_order(enum format format)
{
	return format == FORMAT_SPEEDSCOPE || format == FORMAT_TRACE;
}

struct error *format_write_profile(enum format format, const struct profile *profile,
				   const struct format_options *options, FILE *stream)
{
	static const struct format_options defaults;
	struct profile *grouped = NULL;

	options = options ?: &defaults;
	if ((format == FORMAT_TEXT || format == FORMAT_HTML) && !options->layout.grouping &&
	    profile_needs_grouping(profile))
		TRY(profile_group(profile, &usual_groupings[BY_PROCESS], &grouped));

	struct error *error = formats[format].write(grouped ?: profile, options, stream);
	profile_free(grouped);
	TRY(error);
	if (fflush(stream) != 0 || ferror(stream))
		return error_system(errno ?: EIO, NULL, "cannot write the profile");
	return NULL;
}
