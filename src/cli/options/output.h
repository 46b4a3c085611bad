#pragma once

/* The flags that say where a result goes, and in which format. */

#include "base/output.h"
#include "cli/options/options.h"
#include "format/format.h"

struct output_settings {
	const char *path; /* "-" is standard output */
	enum format format;
	bool has_format;
	bool with_source;
	char default_path[64];
};

/* Fills a struct output_settings. */
extern const struct flag_group output_flags;

/* Fills the same, for the commands that write a profile's report. */
extern const struct flag_group source_flags;

/* Sets the path to stacktap-TIME with the extension of the format, under which no file exists. */
void output_settings_name_by_time(struct output_settings *settings);

/* Settles the format, if no flag did, by the path. No path means standard output. */
MUST_USE struct error *output_settings_complete(struct output_settings *settings);

/* For settings that are complete, of a command that has the source flags. */
MUST_USE struct error *output_settings_check_source(const struct output_settings *settings);

/* Whether a profile that is written so shows the text of source lines. */
bool output_settings_show_source(const struct output_settings *settings);

/* Under sudo a new file goes to the invoking user. A binary format is refused a terminal. */
MUST_USE struct error *output_settings_open(const struct output_settings *settings,
					    struct output **out);

/* True on a terminal, unless NO_COLOR is set. */
bool output_wants_color(const struct output *output);

/* The width of the terminal, or 0 if the output is none. */
int output_columns(const struct output *output);
