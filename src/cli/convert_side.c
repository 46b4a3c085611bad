#include "cli/convert_side.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "format/input.h"
#include "format/report/parts.h"
#include "profile/compare.h"
#include "profile/merge.h"
#include "profile/prune.h"

#define MAX_LISTED_FILES 6

static struct error *add_path(struct convert_side *side, const char *path)
{
	char *copy = strdup(path);

	if (copy && vector_push(&side->paths, copy))
		return NULL;
	free(copy);
	return error_oom();
}

struct error *convert_side_add(struct convert_side *side, const char *path, bool may_be_pattern)
{
	struct error *error = NULL;
	glob_t found;

	if (!may_be_pattern || access(path, F_OK) == 0 || glob(path, 0, NULL, &found) != 0)
		return add_path(side, path);
	for (size_t i = 0; !error && i < found.gl_pathc; i++)
		error = add_path(side, found.gl_pathv[i]);
	globfree(&found);
	return error;
}

static struct error *drop_frames(struct profile *profile, const char *path)
{
	struct error *error = profile_prune(profile);

	if (!error || !profile->drop_frames || error->code == ENOMEM)
		return error;
	profile->drop_frames = profile->keep_frames = 0;
	say_error(error_wrap(error, "warning: %s keeps the frames that it asks to have dropped",
			     path));
	return NULL;
}

static void note_times(struct convert_side *side, const struct profile *profile)
{
	int64_t end;

	side->timed_count += profile->duration_ns > 0;
	if (profile->time_ns <= 0 ||
	    __builtin_add_overflow(profile->time_ns, MAX(profile->duration_ns, 0), &end))
		return;
	side->start_ns =
		side->dated_count++ ? MIN(side->start_ns, profile->time_ns) : profile->time_ns;
	side->end_ns = MAX(side->end_ns, end);
}

static struct error *align(struct profile *profile, struct profile *other)
{
	return profile_align_types(profile, other, message_logger(false));
}

struct error *convert_side_read(struct convert_side *side, bool is_copy)
{
	vector_for_each(path, &side->paths) {
		struct profile *next;

		TRY(input_read(*path, &next));
		note_times(side, next);

		struct error *error = side->naming ? naming_apply(side->naming, &next) : NULL;
		if (!error && !is_copy)
			error = drop_frames(next, *path);
		if (!side->profile) {
			side->profile = next;
			TRY(error);
			continue;
		}
		error = error ?: align(side->profile, next) ?: profile_merge(side->profile, next);
		profile_free(next);
		if (error)
			return error_wrap(error, "cannot merge %s with %s", *path,
					  side->paths.items[0]);
	}
	return NULL;
}

static void print_moment(FILE *stream, const char *before, int64_t ns)
{
	time_t seconds = (time_t)(ns / (int64_t)NS_PER_SECOND);
	char text[sizeof("2026-01-31 12:00:00")] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(text, sizeof(text), "%F %T", &parts);
	fprintf(stream, "%s%s", before, text);
}

static void print_side(FILE *stream, const struct convert_side *side)
{
	size_t count = side->paths.count;
	char length[MAX_AMOUNT_TEXT];

	fprintf(stream, "%zu file%s (", count, plural(count));
	for (size_t i = 0; i < count; i++) {
		if (i < MAX_LISTED_FILES - 1 || i == count - 1)
			fprintf(stream, "%s%s", i ? ", " : "", side->paths.items[i]);
		else if (i == MAX_LISTED_FILES - 1)
			fputs(", ...", stream);
	}
	fputc(')', stream);
	if (side->timed_count == count)
		fprintf(stream, ", %s long",
			report_time(length, (double)side->profile->duration_ns));
	if (side->dated_count < count) {
		fputs(", time of recording not known", stream);
		return;
	}
	print_moment(stream, ", from ", side->start_ns);
	print_moment(stream, " to ", side->end_ns);
	fputs(" UTC", stream);
}

static struct error *describe(struct profile *profile, const char *title,
			      const struct convert_side *side)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return error_oom();
	fputs(title, stream);
	print_side(stream, side);
	return fclose(stream) == 0 ? profile_add_comment(profile, text) : error_oom();
}

struct error *convert_side_compare(struct convert_side *now, struct convert_side *base)
{
	struct error *error =
		align(now->profile, base->profile) ?: profile_compare(now->profile, base->profile);

	if (error)
		return error_wrap(error, "cannot compare with %s", base->paths.items[0]);
	TRY(describe(now->profile, "Before: ", base));
	return describe(now->profile, "Now: ", now);
}

static void find_repeats(const struct convert_side *side, struct table *seen)
{
	vector_for_each(path, &side->paths) {
		struct stat status;

		if (equals(*path, "-") || stat(*path, &status) != 0)
			continue;

		const uint64_t key[] = { status.st_dev, status.st_ino };
		const struct convert_side **first =
			table_ensure(seen, key, sizeof(key), sizeof(void *));
		if (first && *first)
			say("warning: %s is %s", *path,
			    *first == side ? "counted more than once" : "on both sides");
		if (first)
			*first = side;
	}
}

void convert_side_warn_of_repeats(const struct convert_side *now, const struct convert_side *base)
{
	struct table seen = { 0 };

	find_repeats(now, &seen);
	find_repeats(base, &seen);
	table_clear(&seen);
}

void convert_side_clear(struct convert_side *side)
{
	vector_for_each(path, &side->paths)
		free(*path);
	vector_free(&side->paths);
	profile_free(side->profile);
}
