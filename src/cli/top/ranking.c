#include "cli/top/ranking.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "profile/frames.h"
#include "profile/labels.h"
#include "profile/transfer.h"

#define NO_ROW POOL_FAILED

/* The row of a frame in each view of code, or of a set of labels in each of the others. */
struct row_numbers {
	uint32_t in[TOP_VIEW_COUNT];
};

/* While it works, the ranking has the rows of every view, in the order of their keys. */
struct ranker {
	struct top_ranking *ranking;
	const struct profile *profile;
	const struct top_query *query;
	struct transfer *extract; /* gets the samples that count; may be NULL */
	struct profile_frames frames;
	VECTOR(struct row_numbers) by_frame; /* and last, for a stack with no frame to show */
	VECTOR(struct row_numbers) by_labels;
	uint32_t step_rows[TOP_MAX_STEPS];
	VECTOR(struct row_numbers) stack; /* innermost first */
	bool is_out_of_memory;
};

static bool is_needed(const struct top_query *query, enum top_view view)
{
	for (size_t i = 0; i < query->step_count; i++) {
		if (query->steps[i].view == view)
			return true;
	}
	return view == query->view;
}

bool top_query_follows_callers(const struct top_query *query)
{
	for (size_t i = 0; i < query->step_count; i++) {
		if (top_view_is_of_code(query->steps[i].view))
			return true;
	}
	return false;
}

size_t top_query_type(const struct top_query *query, const struct profile *profile)
{
	return (profile_default_type(profile) + query->type_shift) % profile->sample_types.count;
}

/* The text lasts as long as the ranking. */
PRINTF_LIKE(2) static const char *keep(struct ranker *ranker, const char *format, ...)
{
	const char *kept = NULL;
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		kept = pool_string(&ranker->ranking->texts, text);
		free(text);
	}
	va_end(arguments);
	ranker->is_out_of_memory |= !kept;
	return kept ?: "";
}

/* The first row with a key gives the name: a thread that is renamed stays one row. */
static uint32_t add_row(struct ranker *ranker, struct top_row row)
{
	struct top_ranking *ranking = ranker->ranking;
	const char *filter = ranker->query->filter;
	uint32_t number = pool_intern(&ranking->keys, row.key, strlen(row.key));

	if (number < ranking->rows.count)
		return number;
	row.name = keep(ranker, "%s", row.name);
	row.is_listed = strcasestr(row.name, filter) || strcasestr(row.where, filter);
	ranker->is_out_of_memory |= number == POOL_FAILED || !vector_push(&ranking->rows, row);
	return number;
}

static uint32_t add_frame_row(struct ranker *ranker, const struct frame *frame, enum top_view view)
{
	bool by_line = view == TOP_LINES && frame->line;
	struct function_home home = function_home(frame);
	const char *path = by_line ? frame->file : home.path;
	uint32_t line = by_line ? frame->line : home.line;
	const char *shown = frame->module && !by_line ? base_name(path) : path;

	if (!is_needed(ranker->query, view))
		return NO_ROW;
	return add_row(ranker,
		       (struct top_row){
			       .key = keep(ranker, "%d %d %" PRIu32 " %zu %s%s", view, frame->kind,
					   line, strlen(path), path, frame->name),
			       .name = frame->name,
			       .where = line ? keep(ranker, "%s:%" PRIu32, shown, line)
					     : keep(ranker, "%s", shown),
			       .kind = frame->kind,
		       });
}

static void number_frame(struct ranker *ranker, const struct frame *frame)
{
	struct row_numbers numbers = { 0 };

	numbers.in[TOP_FUNCTIONS] = add_frame_row(ranker, frame, TOP_FUNCTIONS);
	numbers.in[TOP_LINES] = add_frame_row(ranker, frame, TOP_LINES);
	ranker->is_out_of_memory |= !vector_push(&ranker->by_frame, numbers);
}

static const char *text_or_unknown(const struct profile *profile, uint32_t set, const char *key)
{
	const char *text = label_text(profile, set, key);

	return *text ? text : "[unknown]";
}

static void number_labels(struct ranker *ranker, uint32_t set)
{
	const struct profile *profile = ranker->profile;
	int64_t pid = label_number(profile, set, LABEL_PID);
	int64_t tid = label_number(profile, set, LABEL_TID);
	const char *process = text_or_unknown(profile, set, LABEL_PROCESS);
	const char *state = text_or_unknown(profile, set, LABEL_STATE);
	const struct top_row rows[TOP_VIEW_COUNT] = {
		[TOP_THREADS] = { .key = keep(ranker, "thread %" PRId64, tid),
				  text_or_unknown(profile, set, LABEL_THREAD),
				  tid ? keep(ranker, "tid %" PRId64 " of %s %" PRId64, tid, process,
					     pid)
				      : "" },
		[TOP_PROCESSES] = { .key = keep(ranker, "process %" PRId64 " %s", pid, process),
				    process,
				    pid ? keep(ranker, "pid %" PRId64, pid) : "" },
		/* Samples have no state in the modes that see only running threads. */
		[TOP_STATES] = { .key = keep(ranker, "state %s", state),
				 tid && equals(state, "[unknown]") ? "running" : state,
				 "" },
	};
	struct row_numbers numbers = { 0 };

	for (enum top_view view = TOP_THREADS; view < TOP_VIEW_COUNT; view++)
		numbers.in[view] = add_row(ranker, rows[view]);
	ranker->is_out_of_memory |= !vector_push(&ranker->by_labels, numbers);
}

static void number_rows(struct ranker *ranker)
{
	const struct top_query *query = ranker->query;
	const struct frame nothing =
		frame_named(FRAME_MARKER, query->python_only ? "[no Python]" : "[no frames]");

	vector_for_each(frame, &ranker->frames.all)
		number_frame(ranker, frame);
	number_frame(ranker, &nothing);
	for (uint32_t set = 1; set <= pool_count(&ranker->profile->label_sets); set++)
		number_labels(ranker, set);
	for (size_t i = 0; i < query->step_count; i++)
		ranker->step_rows[i] =
			add_row(ranker, (struct top_row){ .key = query->steps[i].key,
							  .name = query->steps[i].name,
							  .where = "" });
}

static bool read_stack(struct ranker *ranker, uint32_t stack)
{
	const struct row_numbers *by_frame = ranker->by_frame.items;
	size_t depth;
	const uint32_t *locations = profile_stack(ranker->profile, stack, &depth);

	ranker->stack.count = 0;
	for (size_t i = 0; i < depth; i++) {
		size_t count;
		size_t first = profile_frames_at(&ranker->frames, locations[i], &count);

		for (size_t at = first + count; at-- > first;) {
			bool is_shown = !ranker->query->python_only ||
					ranker->frames.all.items[at].kind == FRAME_PYTHON;

			if (is_shown && !vector_push(&ranker->stack, by_frame[at]))
				return false;
		}
	}
	return ranker->stack.count ||
	       vector_push(&ranker->stack, by_frame[ranker->by_frame.count - 1]);
}

static bool has_opened_labels(const struct ranker *ranker, const struct row_numbers *labels)
{
	for (size_t i = 0; i < ranker->query->step_count; i++) {
		enum top_view view = ranker->query->steps[i].view;

		if (!top_view_is_of_code(view) && labels->in[view] != ranker->step_rows[i])
			return false;
	}
	return true;
}

/* Whether the opened functions are on the stack from `*position` outwards. Moves past them. */
static bool pass_opened_code(const struct ranker *ranker, size_t *position)
{
	for (size_t i = 0; i < ranker->query->step_count; i++) {
		enum top_view view = ranker->query->steps[i].view;

		if (top_view_is_of_code(view) &&
		    (*position == ranker->stack.count ||
		     ranker->stack.items[(*position)++].in[view] != ranker->step_rows[i]))
			return false;
	}
	return true;
}

/* Tells whether the sample counts towards a row that is listed. */
static bool count_sample(struct ranker *ranker, const struct profile_sample *sample, int64_t value)
{
	const struct row_numbers *labels = &ranker->by_labels.items[sample->labels - 1];
	enum top_view view = ranker->query->view;
	bool is_of_code = top_view_is_of_code(view);
	bool is_listed = false;

	if (!has_opened_labels(ranker, labels))
		return false;
	for (size_t start = 0; start < ranker->stack.count; start++) {
		size_t position = start;

		if (!pass_opened_code(ranker, &position) ||
		    (is_of_code && position == ranker->stack.count))
			continue;

		const struct row_numbers *numbers =
			is_of_code ? &ranker->stack.items[position] : labels;
		struct top_row *row = &ranker->ranking->rows.items[numbers->in[view]];
		cost_count(&row->cost, sample, value, start == 0 || !is_of_code);
		is_listed |= row->is_listed;
	}
	return is_listed;
}

static struct error *count_samples(struct ranker *ranker)
{
	size_t type = top_query_type(ranker->query, ranker->profile);
	struct transfer *extract = ranker->extract;

	number_rows(ranker);
	if (ranker->is_out_of_memory)
		return error_oom();
	table_for_each(struct profile_sample, sample, &ranker->profile->samples) {
		ranker->ranking->total += sample->values[type];
		if (!read_stack(ranker, sample->stack))
			return error_oom();
		if (count_sample(ranker, sample, sample->values[type]) && extract)
			TRY(profile_add_sample(extract->to, transfer_stack(extract, sample->stack),
					       transfer_labels(extract, sample->labels),
					       sample->values));
	}
	return NULL;
}

static struct error *count(struct ranker ranker)
{
	struct error *error = profile_frames_init(&ranker.frames, ranker.profile);

	top_ranking_clear(ranker.ranking);
	error = error ?: count_samples(&ranker);
	profile_frames_clear(&ranker.frames);
	vector_free(&ranker.by_frame);
	vector_free(&ranker.by_labels);
	vector_free(&ranker.stack);
	return error;
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct top_row *left = left_row;
	const struct top_row *right = right_row;
	enum top_order order = *(const enum top_order *)context;
	int by_cost = order == TOP_BY_NAME
			      ? 0
			      : cost_compare(&left->cost, &right->cost, order == TOP_BY_TOTAL);

	return by_cost ?: strcasecmp(left->name, right->name) ?: strcmp(left->key, right->key);
}

struct error *top_rank(struct top_ranking *ranking, const struct profile *profile,
		       const struct top_query *query)
{
	struct error *error =
		count((struct ranker){ .ranking = ranking, .profile = profile, .query = query });
	enum top_order order = query->order;
	size_t kept = 0;

	vector_for_each(row, &ranking->rows) {
		if (!error && row->cost.total && row->is_listed)
			ranking->rows.items[kept++] = *row;
	}
	ranking->rows.count = kept;
	if (kept)
		qsort_r(ranking->rows.items, kept, sizeof(struct top_row), compare_rows, &order);
	return error;
}

void top_ranking_clear(struct top_ranking *ranking)
{
	vector_free(&ranking->rows);
	pool_clear(&ranking->keys);
	pool_clear(&ranking->texts);
	ranking->total = 0;
}

struct error *top_extract(const struct profile *profile, const struct top_query *query,
			  struct profile **out)
{
	struct profile *extract = profile_new_blank();
	struct top_ranking ranking = { 0 };
	struct transfer transfer = { 0 };
	const struct ranker ranker = {
		.ranking = &ranking, .profile = profile, .query = query, .extract = &transfer
	};
	struct error *error = extract ? transfer_init(&transfer, extract, profile) : error_oom();

	error = error ?: transfer_header(&transfer);
	error = error ?: count(ranker);
	transfer_clear(&transfer);
	top_ranking_clear(&ranking);
	if (error)
		profile_free(extract);
	else
		*out = extract;
	return error;
}
