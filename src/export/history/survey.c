#include "export/history/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"

struct stretch {
	size_t offset;
	size_t size;
};

/* The summaries of the files that start in one hour. */
struct hour {
	int64_t start;
	summary_bytes bytes; /* may also hold stale ones */
	struct table latest; /* of struct stretch, by the file's start */
	bool has_changed;
};

struct error *history_source_check(const struct history_source *source)
{
	return *source->is_cancelled ? error_new(ECANCELED, NULL, "the request has ended") : NULL;
}

static struct error *index_from(struct hour *hour, size_t offset)
{
	struct cursor cursor = cursor_over(hour->bytes.items, hour->bytes.count);
	struct summary_view summary;

	for (cursor.position = offset; summary_take(&cursor, &summary); offset = cursor.position) {
		struct stretch *stretch = table_ensure(&hour->latest, &summary.stamp.start,
						       sizeof(int64_t), sizeof(*stretch));

		if (!stretch)
			return error_oom();
		*stretch = (struct stretch){ offset, cursor.position - offset };
	}
	return NULL;
}

static bool find_summary(const struct hour *hour, struct file_stamp stamp, struct summary_view *out)
{
	const struct stretch *stretch = table_find(&hour->latest, &stamp.start, sizeof(int64_t));

	if (!stretch)
		return false;

	struct cursor cursor = cursor_over(hour->bytes.items + stretch->offset, stretch->size);
	return summary_take(&cursor, out) && memcmp(&out->stamp, &stamp, sizeof(stamp)) == 0;
}

/* Damage is remembered, but a file that could not be read is tried again the next time. */
static struct error *summarize(const struct history_source *source, size_t position,
			       struct file_stamp stamp, struct hour *hour)
{
	struct skim skim = { 0 };
	struct error *error = archive_skim(&source->listing, position, &skim);
	int code = error ? error->code : 0;
	size_t offset = hour->bytes.count;

	error_free(error);
	error = code == ENOMEM ? error_oom() : NULL;
	if (!code || code == EBADMSG || code == EFBIG) {
		error = summary_append(&hour->bytes, stamp, code ? NULL : &skim,
				       source->cache->source)
				?: index_from(hour, offset);
		hour->has_changed = true;
	}
	skim_clear(&skim);
	return error;
}

static struct error *visit_file(const struct history_source *source, struct survey *survey,
				size_t position, struct hour *hour)
{
	const struct archive_listing *listing = &source->listing;
	struct surveyed_file file = { .interval = archive_interval(listing, position, INT64_MAX) };
	struct summary_view summary;
	char name[MAX_ARCHIVE_NAME];
	struct stat status;

	TRY(history_source_check(source));
	if (fstatat(listing->directory, archive_name(name, file.interval.since), &status,
		    AT_SYMLINK_NOFOLLOW) != 0)
		return errno == ENOENT ? NULL : survey->visit(survey->context, &file);

	const struct file_stamp stamp = { file.interval.since, status.st_size,
					  (int64_t)((uint64_t)status.st_mtim.tv_sec *
							    NS_PER_SECOND +
						    (uint64_t)status.st_mtim.tv_nsec) };
	bool is_known = find_summary(hour, stamp, &summary);
	if (!is_known) {
		uint64_t began = monotonic_ns();

		file.is_unread = !survey->budget_ns;
		if (!file.is_unread)
			TRY(summarize(source, position, stamp, hour));

		uint64_t spent = monotonic_ns() - began + 1;
		is_known = find_summary(hour, stamp, &summary);
		if (is_known)
			survey->budget_ns -= MIN(spent, survey->budget_ns);
	}
	if (is_known && *summary.type) {
		file.summary = &summary;
		file.interval = archive_interval(listing, position, summary.duration_ns);
	}
	return file.interval.until > survey->range.since ? survey->visit(survey->context, &file)
							 : NULL;
}

/* Only the summaries of files that are still there are saved. */
static void save_hour(const struct history_source *source, const struct hour *hour)
{
	const struct archive_listing *listing = &source->listing;
	summary_bytes kept = { 0 };

	for (size_t i = archive_position(listing, hour->start);
	     i < listing->starts.count && listing->starts.items[i] - hour->start < SUMMARY_HOUR_NS;
	     i++) {
		const struct stretch *stretch =
			table_find(&hour->latest, &listing->starts.items[i], sizeof(int64_t));

		if (stretch &&
		    !vector_append(&kept, hour->bytes.items + stretch->offset, stretch->size))
			break;
	}
	if (kept.count)
		summary_cache_save(source->cache, listing->directory, hour->start, &kept);
	vector_free(&kept);
}

static struct error *walk(const struct history_source *source, struct survey *survey, size_t most)
{
	const struct archive_listing *listing = &source->listing;
	const int64_t *starts = listing->starts.items;
	size_t first = archive_position(listing, survey->range.since);
	size_t end = archive_position(listing, survey->range.until);
	struct error *error = NULL;

	first -= first > 0;

	size_t stride = (MAX(end, first + 1) - first - 1) / most + 1;
	while (!error && end > first) {
		struct hour hour = { .start = starts[end - 1] - starts[end - 1] % SUMMARY_HOUR_NS };

		summary_cache_load(source->cache, listing->directory, hour.start, &hour.bytes);
		error = index_from(&hour, 0);
		do {
			error = error ?: visit_file(source, survey, end - 1, &hour);
			end -= MIN(stride, end);
		} while (end > first && starts[end - 1] >= hour.start);
		if (hour.has_changed)
			save_hour(source, &hour);
		vector_free(&hour.bytes);
		table_clear(&hour.latest);
	}
	return error;
}

struct error *survey_run(const struct history_source *source, struct survey *survey)
{
	return walk(source, survey, SIZE_MAX);
}

static struct error *pass_over(void *context, const struct surveyed_file *file)
{
	(void)context, (void)file;
	return NULL;
}

struct error *survey_prepare(const struct history_source *source, struct time_range range,
			     size_t most, uint64_t *budget_ns)
{
	struct survey survey = { range, *budget_ns, .visit = pass_over };
	struct error *error = *budget_ns ? walk(source, &survey, most) : NULL;

	*budget_ns = survey.budget_ns;
	return error;
}
