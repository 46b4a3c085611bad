#include "cli/convert_names.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/messages.h"

#define MAX_LISTED_BUILDS 20

static struct error *add_folder(void *context, const struct flag *flag, const char *value)
{
	struct naming_settings *settings = context;

	(void)flag;
	return vector_push_before_null(&settings->folders, value) ? NULL : error_oom();
}

static void clear(void *settings)
{
	vector_free(&((struct naming_settings *)settings)->folders);
}

const struct flag_group naming_flags = {
	.title = "Names",
	.flags =
		(const struct flag[]){
			{ "debug-dir", 0, "DIR",
			  "name native addresses from the debug files or binaries here, by build "
			  "id; may be repeated",
			  add_folder, .kind = VALUE_DIRECTORY },
			{ 0 },
		},
	.clear = clear,
};

struct naming *naming_settings_open(const struct naming_settings *settings, struct naming *naming)
{
	naming->folders.search = (struct debug_search){ .directories = settings->folders.items,
							.logger = message_logger(false) };
	return settings->folders.count ? naming : NULL;
}

/* Those that lack even names come first. */
static void list_wanted(const struct naming *naming)
{
	size_t count = 0;

	for (int lacks_names = true; lacks_names >= 0; lacks_names--) {
		table_for_each(struct wanted_build, build, &naming->wanted) {
			if (!build->is_found && build->lacks_names == lacks_names &&
			    count++ < MAX_LISTED_BUILDS)
				say("  wanted for %s: %s %s", lacks_names ? "names" : "lines",
				    (const char *)table_key(build), build->path);
		}
	}
	if (count > MAX_LISTED_BUILDS)
		say("  and %zu more", count - MAX_LISTED_BUILDS);
}

struct error *naming_report(const struct naming *naming)
{
	const char *const *folders = naming->folders.search.directories;
	bool has_found = false;

	for (const char *const *folder = folders; *folder; folder++) {
		struct stat status;

		if (stat(*folder, &status) == 0 && S_ISDIR(status.st_mode))
			continue;
		list_wanted(naming);
		return error_new(ENOTDIR, "name a directory that holds debug files",
				 "--debug-dir: there is no directory '%s'", *folder);
	}
	table_for_each(struct wanted_build, build, &naming->wanted) {
		has_found |= build->is_found;
		if (build->is_misfit)
			say("warning: some addresses in %s get no names, since its mapping does "
			    "not fit the debug file; put the binary itself in the --debug-dir too",
			    build->path);
	}
	if (naming->folders.is_cut)
		say("warning: --debug-dir has too many files to look at them all; name a smaller "
		    "directory");
	if (!table_count(&naming->wanted)) {
		say("warning: --debug-dir changes nothing, since the input has no address that has "
		    "a build id and lacks a line");
	} else if (!has_found) {
		say("warning: no file in %s%s has symbols for a build id of the input; put the "
		    "debug files or the unstripped binaries of these builds there",
		    folders[0], folders[1] ? " or another --debug-dir" : "");
		list_wanted(naming);
	}
	return NULL;
}
