#include "cli/options/output.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <time.h>

#include "cli/inheritance.h"

static struct error *set_format(void *context, const struct flag *flag, const char *value)
{
	struct output_settings *settings = context;

	(void)flag;
	settings->has_format = true;
	return format_by_name(value, &settings->format);
}

const struct flag_group output_flags = {
	.title = "Output",
	.flags =
		(const struct flag[]){
			{ "output", 'o', "FILE",
			  "where the result goes (default: -, which is standard output)",
			  flag_set_text, .member = offsetof(struct output_settings, path),
			  .kind = VALUE_FILE },
			{ "format", 'f', "FORMAT",
			  "(default: by the file's extension; text on standard output)", set_format,
			  .choice_at = format_name_at },
			{ 0 },
		},
};

const struct flag_group source_flags = {
	.title = "Output",
	.flags =
		(const struct flag[]){
			{ "with-source", 0, NULL,
			  "put the text of the sampled source lines into an html page",
			  flag_set_true, .member = offsetof(struct output_settings, with_source) },
			{ 0 },
		},
};

void output_settings_name_by_time(struct output_settings *settings)
{
	char *path = settings->default_path;
	time_t now = time(NULL);
	struct tm local;
	size_t length = strftime(path, sizeof(settings->default_path), "stacktap-%Y%m%d-%H%M%S",
				 localtime_r(&now, &local));
	const char *extension =
		format_extension(settings->has_format ? settings->format : FORMAT_PPROF);
	size_t room = sizeof(settings->default_path) - length;

	/* Two recordings can start in the same second. */
	snprintf(path + length, room, "%s", extension);
	for (int number = 2; access(path, F_OK) == 0; number++)
		snprintf(path + length, room, "-%d%s", number, extension);
	settings->path = path;
}

static struct error *choose_by_extension(struct output_settings *settings)
{
	struct error *error = format_by_extension(settings->path, &settings->format);
	AUTO_FREE char *cure = NULL;

	if (!error || !error->cure)
		return error;
	if (asprintf(&cure, "give --format, or %s", error->cure) < 0) {
		cure = NULL;
		return error;
	}

	struct error *fuller = error_new(error->code, cure, "%s", error->cause);
	error_free(error);
	return fuller;
}

struct error *output_settings_complete(struct output_settings *settings)
{
	if (!settings->path)
		settings->path = "-";
	if (!settings->has_format && equals(settings->path, "-"))
		settings->format = FORMAT_TEXT;
	else if (!settings->has_format)
		TRY(choose_by_extension(settings));
	return NULL;
}

struct error *output_settings_check_source(const struct output_settings *settings)
{
	if (settings->with_source && !output_settings_show_source(settings))
		return error_new(
			EINVAL, "give -f html or -f text",
			"--with-source needs a format that can hold source, which %s cannot",
			format_name_at(settings->format));
	return NULL;
}

bool output_settings_show_source(const struct output_settings *settings)
{
	return settings->format == FORMAT_TEXT ||
	       (settings->format == FORMAT_HTML && settings->with_source);
}

struct error *output_settings_open(const struct output_settings *settings, struct output **out)
{
	struct output *output;
	uid_t user;
	gid_t group;

	TRY(output_open(settings->path, &output));
	if (settings->format == FORMAT_PPROF && output_is_terminal(output)) {
		output_free(output);
		return error_new(ENOTTY, "give -o FILE, or -f text",
				 "pprof is binary, and would garble the terminal");
	}
	if (invoking_user(&user, &group))
		output_set_owner(output, user, group);
	*out = output;
	return NULL;
}

int output_columns(const struct output *output)
{
	struct winsize size = { 0 };

	return output_is_terminal(output) && ioctl(output_fd(output), TIOCGWINSZ, &size) == 0
		       ? size.ws_col
		       : 0;
}

bool output_wants_color(const struct output *output)
{
	return output_is_terminal(output) && !*(getenv("NO_COLOR") ?: "") &&
	       !equals(getenv("TERM") ?: "", "dumb");
}
