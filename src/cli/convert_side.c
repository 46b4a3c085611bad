#include "cli/convert_side.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/messages.h"
#include "format/archive/sum.h"
#include "format/input.h"
#include "profile/merge.h"
#include "profile/model.h"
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

static void note_files(struct convert_side *side, size_t count, bool are_timed,
		       struct time_range span)
{
	side->file_count += count;
	side->timed_count += are_timed ? count : 0;
	if (span.since <= 0)
		return;
	side->start_ns = side->dated_count ? MIN(side->start_ns, span.since) : span.since;
	side->end_ns = MAX(side->end_ns, span.until);
	side->dated_count += count;
}

struct reading {
	struct convert_side *side;
	const char *path;
	bool is_copy;
	const struct profile *like;
};

static struct error *prepare(void *context, struct profile **file)
{
	const struct reading *reading = context;

	TRY(query_survey_add(reading->side->survey, *file));
	if (reading->side->naming)
		TRY(naming_apply(reading->side->naming, file));
	return reading->is_copy ? NULL : drop_frames(*file, reading->path);
}

static struct error *read_file(struct reading *reading, struct profile **profile)
{
	struct convert_side *side = reading->side;

	TRY(input_read(reading->path, profile));
	if (side->range_flag)
		return error_new(EINVAL, "name the directory that 'stacktap serve' wrote it to",
				 "%s chooses among the files of a directory, but %s is one profile",
				 side->range_flag, reading->path);

	struct time_range span = { .since = (*profile)->time_ns };
	if (__builtin_add_overflow(span.since, MAX((*profile)->duration_ns, 0), &span.until))
		span.since = 0;
	note_files(side, 1, (*profile)->duration_ns > 0, span);
	return prepare(reading, profile) ?: profile_filter(profile, side->survey->query);
}

static struct error *read_directory(struct reading *reading, struct profile **profile)
{
	struct convert_side *side = reading->side;
	const struct archive_question question = {
		.range = side->range,
		.like = side->profile ?: reading->like,
		.prepare = prepare,
		.context = reading,
		.query = side->survey->query,
		.logger = message_logger(false),
	};
	struct archive_listing listing;
	struct archive_sum sum;

	TRY(archive_list(reading->path, &listing));
	listing.follows_links = true;

	struct error *error = archive_sum(&listing, &question, &sum);
	archive_listing_clear(&listing);
	TRY(error);
	note_files(side, sum.file_count, true, sum.span);
	side->has_directory = true;
	*profile = sum.profile;
	return NULL;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !equals(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static struct error *align(struct profile *profile, struct profile *other)
{
	return profile_align_types(profile, other, message_logger(false));
}

static struct error *merge(struct convert_side *side, struct profile **next, const char *path)
{
	if (!side->profile) {
		side->profile = TAKE(*next);
		return NULL;
	}

	struct error *error = align(side->profile, *next) ?: profile_merge(side->profile, *next);
	return error ? error_wrap(error, "cannot merge %s with %s", path, side->paths.items[0])
		     : NULL;
}

struct error *convert_side_read(struct convert_side *side, bool is_copy, const struct profile *like)
{
	vector_for_each(path, &side->paths) {
		struct reading reading = { side, *path, is_copy, like };
		struct profile *next = NULL;
		struct error *error = is_directory(*path) ? read_directory(&reading, &next)
							  : read_file(&reading, &next);

		error = error ?: merge(side, &next, *path);
		profile_free(next);
		TRY(error);
	}
	return NULL;
}

/* NULL without memory. */
static char *list_paths(const struct convert_side *side)
{
	size_t count = side->paths.count;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (i < MAX_LISTED_FILES - 1 || i == count - 1)
			fprintf(stream, "%s%s", i ? ", " : "", side->paths.items[i]);
		else if (i == MAX_LISTED_FILES - 1)
			fputs(", ...", stream);
	}
	return fclose(stream) == 0 ? TAKE(text) : NULL;
}

static struct side side_of(const struct convert_side *side, const char *names)
{
	bool is_dated = side->dated_count == side->file_count;

	return (struct side){
		.profile = side->profile,
		.file_count = side->file_count,
		.names = names,
		.span = { is_dated ? side->start_ns : 0, side->end_ns },
		.is_timed = side->timed_count == side->file_count,
		.is_range = side->has_directory,
		.may_be_empty = side->has_directory || side->survey->query->conditions.count,
	};
}

static void say_comments(const struct profile *profile, size_t first)
{
	for (size_t i = first; i < profile->comments.count; i++)
		say("%s", profile_string(profile, profile->comments.items[i]));
}

struct error *convert_side_describe(const struct convert_side *side, bool says)
{
	AUTO_FREE char *names = list_paths(side);
	struct side described = side_of(side, names);

	TRY(names ? side_describe(&described) : error_oom());
	if (says)
		say_comments(side->profile, side->profile->comments.count - 1);
	return NULL;
}

struct error *convert_side_compare(struct convert_side *now, struct convert_side *base,
				   enum measure measure, bool says)
{
	AUTO_FREE char *now_names = list_paths(now);
	AUTO_FREE char *base_names = list_paths(base);
	const struct side sides[] = { side_of(now, now_names), side_of(base, base_names) };
	size_t comment_count = now->profile->comments.count;

	if (!now_names || !base_names)
		return error_oom();

	struct error *error =
		align(now->profile, base->profile) ?: sides_compare(&sides[0], &sides[1], measure);
	if (error)
		return error_wrap(error, "cannot compare with %s", base->paths.items[0]);
	if (measure == MEASURE_TIME && sides_are_unequal(&sides[0], &sides[1]))
		TRY(profile_add_comment(
			now->profile,
			"The other figures are whole amounts; --by rate allows for the lengths."));
	if (says &&
	    (now->has_directory || base->has_directory || sides_are_unequal(&sides[0], &sides[1])))
		say_comments(now->profile, comment_count);
	return NULL;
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
		/* One directory can give each side a range of its own. */
		if (first && *first && (*first == side || !side->range_flag))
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
