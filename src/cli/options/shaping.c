#include "cli/options/shaping.h"

#include "api/handles.h"
#include "cli/messages.h"
#include "profile/query.h"

static struct error *ensure_shaping(struct shaping_settings *settings)
{
	struct stacktap_shaping *shaping = shaping_to_public(settings->shaping);

	if (!shaping)
		TRY(error_from_public(stacktap_shaping_new(&shaping)));
	settings->shaping = shaping_from_public(shaping);
	return NULL;
}

struct error *flag_set_shaping(void *settings, const struct flag *flag, const char *value)
{
	struct shaping_settings *chosen = settings;

	TRY(ensure_shaping(chosen));
	return error_from_public(
		stacktap_shaping_set(shaping_to_public(chosen->shaping), flag->name, value));
}

struct error *shaping_settings_complete(struct shaping_settings *settings)
{
	TRY(ensure_shaping(settings));
	return shaping_read_environment(settings->shaping);
}

struct error *shaping_settings_complete_for(struct shaping_settings *settings,
					    const struct capture_choices *capture)
{
	TRY(shaping_settings_complete(settings));
	TRY(query_check_recorded(shaping_query(settings->shaping),
				 label_rules_keys(capture->labels)));
	if (capture->selection == FRAMES_OWN)
		return shaping_set(settings->shaping, "frames", frame_selection_names[FRAMES_OWN]);
	/* --frames wins over a rules file: all that it captures is shown. */
	if (capture->has_selection && shaping_makes_frames(settings->shaping))
		return shaping_set(settings->shaping, "frames", frame_selection_names[FRAMES_ALL]);
	return NULL;
}

void shaping_settings_warn_of_query(const struct shaping_settings *settings, const char *command)
{
	const struct query *query = shaping_query(settings->shaping);

	if (query->conditions.count || query->grouping.count)
		say("warning: %s does not follow the rules where and group-by", command);
}

static void clear(void *settings)
{
	stacktap_shaping_free(shaping_to_public(((struct shaping_settings *)settings)->shaping));
}

static const struct flag flags[] = {
	{ "rules", 0, "FILE", "read these flags from a file, one on each line", flag_set_shaping,
	  .kind = VALUE_FILE },
	{ "source-map", 0, "FILE",
	  "move generated code to its source, by lines like 'gen.py:12 -> page.html:3 header'",
	  flag_set_shaping, .kind = VALUE_FILE },
	{ "own", 0, "PATH",
	  "count this file, folder or package as the program's own code, wherever it is "
	  "installed; may be repeated",
	  flag_set_shaping, .kind = VALUE_FILE },
	{ "exclude-file", 0, "TEXT",
	  "hide frames whose source path contains this, except the innermost; may be repeated",
	  .set = flag_set_shaping },
	{ "exclude-module", 0, "TEXT",
	  "hide frames of libraries whose path contains this; may be repeated",
	  .set = flag_set_shaping },
	{ "exclude-symbol", 0, "PREFIX", "hide functions whose name starts so; may be repeated",
	  .set = flag_set_shaping },
	{ "drop-unknown", 0, NULL, "hide frames that have no name", .set = flag_set_shaping },
	{ "stop-at", 0, "PREFIX",
	  "hide the callers of the innermost function whose name starts so; may be repeated",
	  .set = flag_set_shaping },
	{ "stop-at-python", 0, NULL, "end a stack where native code was entered from Python",
	  .set = flag_set_shaping },
	{ "skip", 0, "N", "drop the innermost N frames", .set = flag_set_shaping },
	{ "limit", 0, "N",
	  "keep the innermost N frames that are left (default: $STACKTAP_LIMIT, or all)",
	  .set = flag_set_shaping },
	{ "simplify", 0, "FROM=TO", "respell a type in names; may be repeated",
	  .set = flag_set_shaping },
	{ "no-simplify", 0, NULL, "keep C++ types at full length", .set = flag_set_shaping },
	{ "reverse", 0, NULL, "print the innermost frame first", .set = flag_set_shaping },
	{ "style", 0, "STYLE", "print all frames as python does, or as a numbered list",
	  flag_set_shaping,
	  .choices = (const char *const[]){ "default", "python", "numbered", NULL } },
	{ 0 },
};

const struct flag_group shaping_flags = { .title = "Shaping", .flags = flags, .clear = clear };

const struct flag_group query_flags = {
	.title = "Labels",
	.flags =
		(const struct flag[]){
			{ "where", 0, "CONDITION",
			  "keep the samples with KEY=VALUE, KEY!=VALUE, KEY~REGEX or KEY!~REGEX, "
			  "such as container=web; may be repeated, and all must hold",
			  .set = flag_set_shaping },
			{ "group-by", 0, "KEY[,KEY]",
			  "begin each stack with a frame such as [process postgres], or none "
			  "(default: process, in text and html of several programs)",
			  .set = flag_set_shaping },
			{ 0 },
		},
};
