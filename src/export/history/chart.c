#include "export/history/chart.h"

#include <math.h>

#include "base/clock.h"
#include "format/json_frames.h"

#define MAX_STEPS 720
#define FIRST_GLANCE_FILES 100
#define MAX_SERIES 50
#define MAX_CANDIDATES 8192
#define READING_NS (500 * NS_PER_MS)
#define MS ((int64_t)NS_PER_MS)
#define MAX_TYPE_NAME 64

struct chart {
	struct time_range range;
	int64_t start; /* of the first step */
	int64_t step;
	size_t step_count;
	char type[MAX_TYPE_NAME]; /* of the newest file */

	struct table scores; /* of doubles, by service */
	struct pool names;   /* of the series */
	double recorded[MAX_STEPS + 2];
	double amounts[MAX_SERIES + 1][MAX_STEPS + 2]; /* the last is of all other services */
	size_t file_count;
	size_t unread_count;
	size_t unreadable_count;
	size_t other_mode_count;
	int64_t unread_until;
};

/* Steps begin at multiples of their length, so they stay in place as time passes. */
static void choose_steps(struct chart *chart)
{
	static const int64_t lengths_ms[] = { 10,    100,   250,    1000,   3000,   5000,   15000,
					      30000, 60000, 150000, 300000, 900000, 1800000 };
	int64_t least = (chart->range.until - chart->range.since) / MAX_STEPS;

	chart->step = lengths_ms[0] * MS;
	for (size_t i = 1; chart->step <= least; i++)
		chart->step = i < ARRAY_SIZE(lengths_ms) ? lengths_ms[i] * MS : 2 * chart->step;
	chart->start = chart->range.since - chart->range.since % chart->step;
	chart->step_count = (size_t)((chart->range.until - 1 - chart->start) / chart->step) + 1;
}

static bool is_of_mode(struct chart *chart, const struct summary_view *summary)
{
	if (!*chart->type)
		snprintf(chart->type, sizeof(chart->type), "%s", summary->type);
	return strncmp(chart->type, summary->type, sizeof(chart->type) - 1) == 0;
}

static void drop_weak_candidates(struct table *scores)
{
	const double *least = NULL;

	for (size_t i = 0; i < 2 * MAX_SERIES; i++)
		least = next_greatest(scores, least);

	double bar = *least;
	table_for_each(double, score, scores) {
		if (*score <= bar && table_count(scores) > 2 * MAX_SERIES)
			table_remove(scores, score);
	}
}

/* Squares give a short, tall burst its place beside the services that are always busy. */
static struct error *score_file(void *context, const struct surveyed_file *file)
{
	struct chart *chart = context;

	if (!file->summary || !is_of_mode(chart, file->summary))
		return NULL;

	struct cursor services = file->summary->services;
	for (struct service_total total; summary_take_service(&services, &total);) {
		double *score = table_ensure(&chart->scores, total.name, strlen(total.name),
					     sizeof(*score));

		if (!score)
			return error_oom();
		*score += total.amount * total.amount / (double)MAX(file->summary->duration_ns, 1);
		if (table_count(&chart->scores) > MAX_CANDIDATES)
			drop_weak_candidates(&chart->scores);
	}
	return NULL;
}

static struct error *choose_series(struct chart *chart)
{
	for (const double *score = NULL; pool_count(&chart->names) < MAX_SERIES &&
					 (score = next_greatest(&chart->scores, score));) {
		if (!pool_string(&chart->names, table_key(score)))
			return error_oom();
	}
	return NULL;
}

/* A file does not tell when in its interval the time was spent, so it is spread evenly. */
static void spread(const struct chart *chart, struct time_range interval, double amount,
		   double *steps)
{
	int64_t until = MIN(interval.until, chart->range.until) - chart->start;

	for (int64_t at = MAX(interval.since, chart->range.since) - chart->start; at < until;) {
		int64_t length = MIN(until - at, chart->step - at % chart->step);

		steps[at / chart->step] +=
			amount * (double)length / (double)(interval.until - interval.since);
		at += length;
	}
}

static struct error *add_file(void *context, const struct surveyed_file *file)
{
	struct chart *chart = context;
	struct time_range interval = file->interval;

	chart->file_count++;
	if (file->is_unread) {
		chart->unread_count++;
		chart->unread_until =
			MAX(chart->unread_until, MIN(interval.until, chart->range.until));
	} else if (!file->summary) {
		chart->unreadable_count++;
	} else if (!is_of_mode(chart, file->summary)) {
		chart->other_mode_count++;
	} else {
		struct cursor services = file->summary->services;

		spread(chart, interval, (double)(interval.until - interval.since), chart->recorded);
		for (struct service_total total; summary_take_service(&services, &total);) {
			const uint32_t *series =
				table_find(&chart->names.index, total.name, strlen(total.name));

			spread(chart, interval, total.amount,
			       chart->amounts[series ? *series : MAX_SERIES]);
		}
	}
	return NULL;
}

static json_t *steps_to_json(const struct chart *chart, const double *steps)
{
	json_t *array = json_array();

	for (size_t i = 0; i < chart->step_count; i++)
		json_push(&array, json_integer(llround(fmin(fmax(steps[i] / 1000, 0), 0x1p53))));
	return array;
}

static json_t *series_to_json(const struct chart *chart)
{
	json_t *array = json_array();

	for (uint32_t i = 0; i < pool_count(&chart->names); i++) {
		json_t *series = json_object();

		json_put(&series, "name", json_from_bytes(pool_bytes(&chart->names, i)));
		json_put(&series, "us", steps_to_json(chart, chart->amounts[i]));
		json_push(&array, series);
	}
	return array;
}

static json_t *chart_to_json(const struct chart *chart, const struct history_source *source,
			     struct time_range extent)
{
	const struct {
		const char *key;
		int64_t value;
	} numbers[] = {
		{ "first_ms", extent.since / MS },
		{ "last_ms", extent.until / MS },
		{ "since_ms", chart->range.since / MS },
		{ "until_ms", chart->range.until / MS },
		{ "start_ms", chart->start / MS },
		{ "step_ms", chart->step / MS },
		{ "files", (int64_t)chart->file_count },
		{ "unreadable_files", (int64_t)chart->unreadable_count },
		{ "other_mode_files", (int64_t)chart->other_mode_count },
		{ "unread_files", (int64_t)chart->unread_count },
		{ "unread_until_ms", chart->unread_until / MS },
	};
	AUTO_FREE char *path = realpath(source->listing.path, NULL);
	json_t *root = json_object();

	json_put(&root, "directory", json_from_bytes(path ?: source->listing.path));
	json_put(&root, "type", json_from_bytes(chart->type));
	json_put(&root, "service_key", json_string(service_key(source->cache->source)));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		json_put(&root, numbers[i].key, json_integer(numbers[i].value));
	json_put(&root, "recorded_us", steps_to_json(chart, chart->recorded));
	json_put(&root, "services", series_to_json(chart));
	json_put(&root, "others_us", steps_to_json(chart, chart->amounts[MAX_SERIES]));
	return root;
}

/* The first survey chooses the series, so that the second needs room for no others. */
static struct error *fill(struct chart *chart, const struct history_source *source)
{
	/* Where summaries cannot be kept, to stop early would be to begin again for ever. */
	struct survey survey = { chart->range, source->cache->is_full ? UINT64_MAX : READING_NS,
				 score_file, chart };

	choose_steps(chart);
	/* A chart that comes in parts has its whole shape long before every file is read. */
	TRY(survey_prepare(source, chart->range, FIRST_GLANCE_FILES, &survey.budget_ns));
	TRY(survey_prepare(source, chart->range, MAX_STEPS, &survey.budget_ns));
	TRY(survey_run(source, &survey));
	TRY(choose_series(chart));
	survey.visit = add_file;
	return survey_run(source, &survey);
}

struct error *chart_write(const struct history_source *source, struct time_range range,
			  const char *service, struct bytes *out)
{
	const struct archive_listing *listing = &source->listing;
	struct time_range extent =
		listing->starts.count ? archive_extent(listing) : (struct time_range){ 0 };
	AUTO_FREE struct chart *chart = calloc(1, sizeof(*chart));

	if (!chart || (service && !pool_string(&chart->names, service)))
		return error_oom();
	chart->range.since = MAX(range.since == TIME_NO_START ? extent.since : range.since, 0);
	chart->range.until = range.until == TIME_NO_END ? extent.until : range.until;

	struct error *error = chart->range.since < chart->range.until ? fill(chart, source) : NULL;
	json_t *root = error ? NULL : chart_to_json(chart, source, extent);
	char *text = root ? json_dumps(root, JSON_COMPACT) : NULL;

	json_decref(root);
	table_clear(&chart->scores);
	pool_clear(&chart->names);
	if (!text)
		return error ?: error_oom();
	*out = (struct bytes){ text, strlen(text) };
	return NULL;
}
