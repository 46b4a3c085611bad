#include "cli/top/ranking.h"

#include "cli/top/rows.h"
#include "profile/labels.h"
#include "profile/managed_share.h"
#include "profile/transfer.h"

struct ranker {
	struct top_rows rows;
	struct transfer *extract; /* gets the samples that count; may be NULL */
	struct table causes;      /* of struct line_causes, by the number of an own line's row */
	struct pool members;      /* the number of a group's row, and a pid */
};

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

static bool has_opened_labels(const struct top_rows *rows, const struct row_numbers *labels)
{
	for (size_t i = 0; i < rows->query->step_count; i++) {
		enum top_view view = rows->query->steps[i].view;

		if (!top_view_is_of_code(view) && labels->in[view] != rows->step_rows[i])
			return false;
	}
	return true;
}

/* The row of the next frame that the view has, from `*position` outwards. Moves past it. */
static uint32_t take_row(const struct top_rows *rows, enum top_view view, size_t *position)
{
	uint32_t number = NO_ROW;

	while (number == NO_ROW && *position < rows->stack.count)
		number = rows->stack.items[(*position)++].in[view];
	return number;
}

/* Whether the opened functions are on the stack from `*position` outwards. Moves past them. */
static bool pass_opened_code(const struct top_rows *rows, size_t *position)
{
	for (size_t i = 0; i < rows->query->step_count; i++) {
		enum top_view view = rows->query->steps[i].view;

		if (top_view_is_of_code(view) &&
		    take_row(rows, view, position) != rows->step_rows[i])
			return false;
	}
	return true;
}

static void add_causes(struct ranker *ranker, uint32_t number, int64_t value)
{
	struct line_causes *causes =
		table_ensure(&ranker->causes, &number, sizeof(number), sizeof(*causes));

	ranker->rows.is_out_of_memory |=
		!causes || !line_causes_add(causes, &ranker->rows.blame, (double)value);
}

static void add_member(struct ranker *ranker, uint32_t number, const struct profile_sample *sample)
{
	const int64_t member[] = { number,
				   label_number(ranker->rows.profile, sample->labels, LABEL_PID) };
	uint32_t known = pool_count(&ranker->members);
	uint32_t found = pool_intern(&ranker->members, member, sizeof(member));

	ranker->rows.is_out_of_memory |= found == POOL_FAILED;
	ranker->rows.ranking->rows.items[number].process_count += found == known && member[1];
}

/* Tells whether the sample counts towards a row that is listed. */
static bool count_sample(struct ranker *ranker, const struct profile_sample *sample, int64_t value)
{
	const struct top_rows *rows = &ranker->rows;
	const struct row_numbers *labels = &rows->by_labels.items[sample->labels - 1];
	enum top_view view = rows->query->view;
	bool is_of_code = top_view_is_of_code(view);
	bool is_listed = false;

	if (!has_opened_labels(rows, labels))
		return false;
	for (size_t start = 0; start < rows->stack.count; start++) {
		size_t position = start;

		if (!pass_opened_code(rows, &position))
			continue;

		uint32_t number = is_of_code ? take_row(rows, view, &position) : labels->in[view];
		if (number == NO_ROW)
			continue;

		struct top_row *row = &rows->ranking->rows.items[number];
		cost_count(&row->cost, sample, value, start == 0 || !is_of_code);
		if (start == 0 && view == TOP_OWN_LINES)
			add_causes(ranker, number, value);
		if (view == TOP_GROUPS)
			add_member(ranker, number, sample);
		is_listed |= row->is_listed;
	}
	return is_listed;
}

static struct error *spell_details(struct ranker *ranker)
{
	struct top_ranking *ranking = ranker->rows.ranking;
	char text[MAX_CALL_TEXT];

	vector_for_each(row, &ranking->rows) {
		row->where = row->source ? "" : row->where;
		if (!row->process_count)
			continue;
		snprintf(text, sizeof(text), "%zu", row->process_count);
		row->where = pool_string(&ranking->texts, text);
		if (!row->where)
			return error_oom();
	}
	table_for_each(struct line_causes, causes, &ranker->causes) {
		struct top_row *row = &ranking->rows.items[*(const uint32_t *)table_key(causes)];

		line_causes_spell(causes, text);
		row->where = pool_string(&ranking->texts, text);
		if (!row->where)
			return error_oom();
	}
	return NULL;
}

static bool is_of_task(const struct profile *profile, const struct profile_sample *sample)
{
	return equals(label_text(profile, sample->labels, LABEL_STATE), STATE_AWAITING);
}

static bool has_tasks(const struct profile *profile)
{
	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (is_of_task(profile, sample))
			return true;
	}
	return false;
}

static struct error *count_samples(struct ranker *ranker)
{
	struct top_rows *rows = &ranker->rows;
	size_t type = top_query_type(rows->query, rows->profile);
	struct transfer *extract = ranker->extract;
	struct top_ranking *ranking = rows->ranking;

	TRY(top_rows_init(rows));
	ranking->has_tasks = has_tasks(rows->profile);
	ranking->is_of_tasks = ranking->has_tasks && !rows->query->prefers_threads;
	table_for_each(struct profile_sample, sample, &rows->profile->samples) {
		if (ranking->has_tasks && is_of_task(rows->profile, sample) != ranking->is_of_tasks)
			continue;
		ranking->total += sample->values[type];
		if (!top_rows_read(rows, sample))
			return error_oom();
		if (count_sample(ranker, sample, sample->values[type]) && extract)
			TRY(profile_add_sample(extract->to, transfer_stack(extract, sample->stack),
					       transfer_labels(extract, sample->labels),
					       sample->values));
	}
	return rows->is_out_of_memory ? error_oom() : spell_details(ranker);
}

static struct error *count(struct top_ranking *ranking, const struct profile *profile,
			   const struct top_query *query, struct transfer *extract)
{
	struct ranker ranker = { .rows = { .ranking = ranking, .profile = profile, .query = query },
				 .extract = extract };

	top_ranking_clear(ranking);

	struct error *error = count_samples(&ranker);
	top_rows_clear(&ranker.rows);
	table_for_each(struct line_causes, causes, &ranker.causes)
		line_causes_clear(causes);
	table_clear(&ranker.causes);
	pool_clear(&ranker.members);
	return error;
}

struct error *top_has_own_lines(const struct profile *profile, const struct top_query *query,
				bool *answer)
{
	const struct top_query own = { .view = TOP_OWN_LINES, .writing.own = query->writing.own };
	struct top_ranking ranking = { 0 };
	struct profile_frames frames;
	bool is_of_managed = false;

	TRY(profile_frames_init(&frames, profile));

	struct error *error = profile_is_mostly_managed(profile, &frames, &is_of_managed);
	profile_frames_clear(&frames);
	if (!error && is_of_managed)
		error = count(&ranking, profile, &own, NULL);
	*answer = false;
	vector_for_each(row, &ranking.rows)
		*answer |= row->source && row->kind != FRAME_MARKER;
	top_ranking_clear(&ranking);
	return error;
}

struct ordering {
	enum top_order order;
	bool puts_own_first; /* since libraries' threads mostly wait for work */
};

static bool is_busy_own_line(const struct top_row *row)
{
	return row->kind != FRAME_MARKER && row->cost.self > 0;
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct top_row *left = left_row;
	const struct top_row *right = right_row;
	const struct ordering *ordering = context;
	enum top_order order = ordering->order;

	if (ordering->puts_own_first && is_busy_own_line(left) != is_busy_own_line(right))
		return is_busy_own_line(left) ? -1 : 1;

	int by_cost = order == TOP_BY_NAME
			      ? 0
			      : cost_compare(&left->cost, &right->cost, order == TOP_BY_TOTAL);

	return by_cost ?: strcasecmp(left->name, right->name) ?: strcmp(left->key, right->key);
}

struct error *top_rank(struct top_ranking *ranking, const struct profile *profile,
		       const struct top_query *query)
{
	struct error *error = count(ranking, profile, query, NULL);
	struct ordering ordering = { query->order, ranking->has_waits &&
							   query->view == TOP_OWN_LINES &&
							   query->order == TOP_BY_SELF };
	size_t kept = 0;

	vector_for_each(row, &ranking->rows) {
		if (!error && row->cost.total && row->is_listed)
			ranking->rows.items[kept++] = *row;
	}
	ranking->rows.count = kept;
	if (kept)
		qsort_r(ranking->rows.items, kept, sizeof(struct top_row), compare_rows, &ordering);
	return error;
}

void top_ranking_clear(struct top_ranking *ranking)
{
	vector_free(&ranking->rows);
	pool_clear(&ranking->keys);
	pool_clear(&ranking->texts);
	ranking->total = 0;
	ranking->has_waits = false;
}

struct error *top_extract(const struct profile *profile, const struct top_query *query,
			  struct profile **out)
{
	struct profile *extract = profile_new_blank();
	struct top_ranking ranking = { 0 };
	struct transfer transfer = { 0 };
	struct error *error = extract ? transfer_init(&transfer, extract, profile) : error_oom();

	error = error ?: transfer_header(&transfer);
	error = error ?: count(&ranking, profile, query, &transfer);
	transfer_clear(&transfer);
	top_ranking_clear(&ranking);
	if (error)
		profile_free(extract);
	else
		*out = extract;
	return error;
}
