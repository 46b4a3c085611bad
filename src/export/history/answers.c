#include "export/history/answers.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "export/history/chart.h"
#include "export/history/range_profile.h"
#include "export/request_query.h"
#include "profile/compare.h"

const char *const history_chart_parameters[] = { "since", "until", "service", NULL };
const char *const history_range_parameters[] = {
	"since", "until", "base-since", "base-until", "by", QUERY_PARAMETERS, NULL,
};

static const unsigned char page[] = {
#include "history_page.inc"
};

struct error *history_answer_page(struct response *response)
{
	size_t size;
	void *copy = embedded_unpack(page, sizeof(page), &size);

	if (!copy)
		return error_oom();
	response->content_type = CONTENT_HTML;
	response->body = (struct bytes){ copy, size };
	return NULL;
}

static struct error *check_archive(const struct errands *errands)
{
	return errands ? NULL : error_new(ESRCH, "start serve with --dir", "no history is kept");
}

static struct typed_range typed_range_of(const struct request *request, const char *since,
					 const char *until)
{
	return (struct typed_range){ request_parameter(request, since),
				     request_parameter(request, until), since, until,
				     .now = (int64_t)clock_ns(CLOCK_REALTIME) };
}

struct chart_errand {
	struct errand errand;
	struct time_range range;
	char *service;
	struct bytes json;
};

static struct error *make_chart(struct errand *errand, const struct history_source *source)
{
	struct chart_errand *chart = (struct chart_errand *)errand;

	return chart_write(source, chart->range, chart->service, &chart->json);
}

static void clear_chart(struct errand *errand)
{
	free(((struct chart_errand *)errand)->service);
	free(((struct chart_errand *)errand)->json.data);
}

struct error *history_answer_chart(struct errands *errands, const struct request *request,
				   struct response *response)
{
	const struct typed_range typed = typed_range_of(request, "since", "until");
	const char *asked = request_parameter(request, "service");
	struct time_range range;

	TRY(check_archive(errands));
	TRY(time_range_parse(&typed, &range));

	AUTO_FREE char *service = asked ? strdup(asked) : NULL;
	struct chart_errand *chart = asked && !service ? NULL : malloc(sizeof(*chart));
	if (!chart)
		return error_oom();
	*chart = (struct chart_errand){ { .kind = ERRAND_OF_SUMMARIES, make_chart, clear_chart },
					range,
					.service = TAKE(service) };
	TRY(errand_run(errands, &chart->errand, request_socket(request)));
	response->content_type = "application/json";
	response->body = (struct bytes){ TAKE(chart->json.data), chart->json.size };
	errand_free(&chart->errand);
	return NULL;
}

struct range_errand {
	struct errand errand;
	struct range_question question;
	struct profile *profile;
};

static struct error *make_profile(struct errand *errand, const struct history_source *source)
{
	struct range_errand *range = (struct range_errand *)errand;

	return range_profile_make(source, &range->question, &range->profile);
}

static void clear_range(struct errand *errand)
{
	struct range_errand *range = (struct range_errand *)errand;

	query_clear(&range->question.query);
	profile_free(range->profile);
	/* Small blocks that were freed would otherwise stay resident. */
	malloc_trim(0);
}

static struct error *read_measure(const char *text, struct range_question *question)
{
	question->measure = MEASURE_RATE;
	if (!text)
		return NULL;
	if (!question->has_base)
		return error_new(EINVAL, "give base-since too", "by needs a comparison");
	for (question->measure = 0; measure_names[question->measure]; question->measure++) {
		if (equals(text, measure_names[question->measure]))
			return NULL;
	}
	return error_new(EINVAL, "choose rate, time or share", "cannot compare by '%.80s'", text);
}

static struct error *read_question(const struct request *request, const struct feed *feed,
				   struct range_question *question)
{
	const struct typed_range range = typed_range_of(request, "since", "until");
	const struct typed_range base = typed_range_of(request, "base-since", "base-until");

	question->has_base = base.since || base.until;
	TRY(time_ranges_parse(&range, &base, true, &question->range, &question->base));
	TRY(read_measure(request_parameter(request, "by"), question));
	return request_read_query(request, feed_label_keys(feed), &question->query);
}

struct error *history_answer_range(struct errands *errands, const struct request *request,
				   const struct feed *feed, enum format format,
				   struct response *response)
{
	const struct shaping *shaping = feed_shaping(feed);
	struct range_question question = { 0 };
	struct error *error = check_archive(errands) ?: read_question(request, feed, &question);
	struct range_errand *range = error ? NULL : malloc(sizeof(*range));

	if (!range) {
		query_clear(&question.query);
		return error ?: error_oom();
	}
	*range = (struct range_errand){ { .kind = ERRAND_OF_STACKS, make_profile, clear_range },
					.question = question };
	TRY(errand_run(errands, &range->errand, request_socket(request)));

	const struct format_options writing = {
		.layout.grouping =
			query_grouping(&range->question.query) ?: shaping_layout(shaping).grouping,
		.by_share = question.measure == MEASURE_SHARE,
		.own = shaping_own_code(shaping),
	};
	/* pprof only subtracts. */
	if (writing.by_share && format == FORMAT_PPROF)
		profile_equalize_sides(range->profile);
	error = bytes_from_profile(format, range->profile, &writing, &response->body);
	errand_free(&range->errand);
	return error;
}
