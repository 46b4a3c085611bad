#include "cli/top/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "cli/recording_summary.h"
#include "format/report/parts.h"

#define GAP 2
#define SHARE_WIDTH 7
#define AMOUNT_WIDTH 11
#define KIND_WIDTH 8
/* The widths from which each column has room. */
#define ROOM_FOR_TOTAL 28
#define ROOM_FOR_WHERE 50
#define ROOM_FOR_AMOUNT 72
#define ROOM_FOR_KIND 80
#define ROOM_FOR_OWN_TOTAL 100
#define ROOM_FOR_OWN_AMOUNT 130
#define USUAL_NAME_WIDTH 32
#define WIDEST_TABLE 400
#define STEPS_SHOWN 4

const char *const top_view_titles[TOP_VIEW_COUNT] = { "Own lines", "Functions", "Lines", "Threads",
						      "Processes", "States",    "Groups" };

PRINTF_LIKE(2) static void append(struct fitted_text *text, const char *format, ...)
{
	size_t length = strlen(text->bytes);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text->bytes + length, sizeof(text->bytes) - length, format, arguments);
	va_end(arguments);
}

/* The text format's spelling of amounts is used here too. */
static struct report report_for(const struct top_model *model)
{
	const struct profile *profile = model->profile;
	struct profile_value_type type =
		profile->sample_types.items[top_query_type(&model->query, profile)];

	return (struct report){ .type = profile_string(profile, type.type),
				.unit = profile_string(profile, type.unit),
				.is_of_tasks = model->ranking.is_of_tasks };
}

struct fitted_text top_text_summary(const struct top_model *model)
{
	struct fitted_text text = { "" };
	char amount[MAX_AMOUNT_TEXT];
	char duration[MAX_AMOUNT_TEXT];

	if (!model->profile)
		return (struct fitted_text){ "Sampling..." };

	const struct report report = report_for(model);
	int64_t span = model->profile->duration_ns;
	append(&text, "%s: %s in the last %s",
	       equals(report.type, "samples") ? "Samples" : report_title(&report),
	       report_amount(&report, amount, model->ranking.total),
	       report_time(duration, (double)span));
	if (report_is_of_cpu_time(&report))
		append(&text, " (%.0f%% of one CPU)", percent(model->ranking.total, span));
	for (size_t i = 0; i < top_model_condition_count(model); i++)
		append(&text, "%s%s", i ? " and " : ", where ",
		       model->conditions->conditions.items[i].text);
	if (model->ranking.has_tasks)
		append(&text, ", without %s", model->ranking.is_of_tasks ? "threads" : "tasks");
	if (model->counts.whole < model->counts.samples)
		append(&text, ", %.1f%% whole", summary_whole_percent(&model->counts));
	return text;
}

/* As "container, process". */
static struct fitted_text spell_keys(const struct grouping *grouping)
{
	struct fitted_text text = { "" };

	for (size_t i = 0; i < grouping->count; i++)
		append(&text, "%s%s", i ? ", " : "", grouping->keys[i]);
	return text;
}

struct fitted_text top_text_scope(const struct top_model *model)
{
	const struct top_query *query = &model->query;
	const struct fitted_text keys = spell_keys(query->grouping);
	const char *const nouns[TOP_VIEW_COUNT] = {
		[TOP_THREADS] = "thread",
		[TOP_PROCESSES] = "process",
		[TOP_STATES] = "state",
		[TOP_GROUPS] = keys.bytes,
	};
	const char *link = top_view_is_of_code(query->view) ? ", callers of " : ", in ";
	struct fitted_text text = { "" };

	append(&text, "%s", top_view_titles[query->view]);
	if (query->view == TOP_GROUPS)
		append(&text, " by %s (g changes that)", keys.bytes);
	if (query->managed_only && query->view != TOP_OWN_LINES)
		append(&text, ", %s only", managed_kinds_title(model->ranking.kinds));
	for (size_t i = 0; i < query->step_count; i++) {
		if (nouns[query->steps[i].view])
			append(&text, ", in %s %.60s", nouns[query->steps[i].view],
			       query->steps[i].name);
	}
	for (size_t i = 0; i < query->step_count; i++) {
		bool is_skipped = equals(link, " < ") && i + STEPS_SHOWN < query->step_count;

		if (nouns[query->steps[i].view] ||
		    (is_skipped && ends_with(text.bytes, TEXT_ELLIPSIS)))
			continue;
		append(&text, "%s%.60s", link, is_skipped ? TEXT_ELLIPSIS : query->steps[i].name);
		link = " < ";
	}
	if (query->filter[0])
		append(&text, ", matching '%s'", query->filter);
	return text;
}

/* The widths that some rows need of the three columns of text. */
static struct top_columns measure(const struct top_ranking *ranking, size_t first_row,
				  size_t row_count, int room)
{
	struct top_columns needed = { 0 };

	for (size_t i = first_row; i < MIN(first_row + row_count, ranking->rows.count); i++) {
		const struct top_row *row = &ranking->rows.items[i];

		report_widen(&needed.name, row->name, room);
		report_widen(&needed.where, row->where, room);
		report_widen(&needed.source, row->source ?: "", room);
	}
	return needed;
}

/* Own lines have three texts, so their figures are the first to give way. */
static struct top_columns own_columns(const struct top_ranking *ranking, int width,
				      size_t first_row, size_t row_count)
{
	struct top_columns columns = { .total = width >= ROOM_FOR_OWN_TOTAL ? SHARE_WIDTH : 0,
				       .amount = width >= ROOM_FOR_OWN_AMOUNT ? AMOUNT_WIDTH : 0 };
	int room = MAX(
		MIN(width, WIDEST_TABLE) - SHARE_WIDTH - columns.total - columns.amount - GAP, 0);
	const struct top_columns needed = measure(ranking, first_row, row_count, room);

	columns.name = room;
	if (width < ROOM_FOR_WHERE)
		return columns;
	columns.name = MIN(MAX(needed.name, (int)strlen("*Caller")), room / 3);
	room -= columns.name + 2 * GAP;
	columns.where = MIN(MAX(needed.where, room / 3), MAX(room / 2, room - needed.source));
	columns.where = MIN(columns.where, room - (int)strlen("Source"));
	columns.source = room - columns.where;
	return columns;
}

struct top_columns top_text_columns(const struct top_model *model, int width, size_t first_row,
				    size_t row_count)
{
	if (model->query.view == TOP_OWN_LINES)
		return own_columns(&model->ranking, width, first_row, row_count);

	const struct top_ranking *ranking = &model->ranking;
	bool is_of_code = top_view_is_of_code(model->query.view);
	/* Lines cannot be told apart without their place, so the total gives way to it. */
	bool is_of_lines = model->query.view == TOP_LINES;
	bool has_total = width >= (is_of_lines ? ROOM_FOR_WHERE : ROOM_FOR_TOTAL);
	struct top_columns columns = {
		.total = is_of_code && has_total ? SHARE_WIDTH : 0,
		.amount =
			width >= (is_of_code ? ROOM_FOR_AMOUNT : ROOM_FOR_WHERE) ? AMOUNT_WIDTH : 0,
		.kind = is_of_code && width >= ROOM_FOR_KIND ? KIND_WIDTH : 0,
	};
	int room = MAX(MIN(width, WIDEST_TABLE) - SHARE_WIDTH - columns.total - columns.amount -
			       columns.kind - GAP,
		       0);
	const struct top_columns needed = measure(ranking, first_row, row_count, room);

	/* Names get their usual width unless the rows need another, so columns rarely move. */
	columns.name = room;
	if (width >= (is_of_lines ? ROOM_FOR_TOTAL : ROOM_FOR_WHERE)) {
		int spare = room - needed.where - GAP;
		int usual = MIN(USUAL_NAME_WIDTH, MAX(spare, room / 3));

		columns.name = MIN(MAX(needed.name, usual), MAX(room * 3 / 5, spare));
		columns.where = MAX(room - columns.name - GAP, 0);
	}
	return columns;
}

static void write_numbers(struct fitted_text *text, const struct top_columns *columns,
			  const char *const cells[4])
{
	text->bytes[0] = '\0';
	append(text, "%*s", SHARE_WIDTH, cells[0]);
	if (columns->total)
		append(text, "%*s", columns->total, cells[1]);
	if (columns->amount)
		append(text, "%*s", columns->amount, cells[2]);
	append(text, "%*s%-*.*s", GAP, "", columns->kind, columns->kind, cells[3]);
}

/* A path keeps its end. */
static void write_names(struct top_line *line, const struct top_columns *columns,
			const struct top_row *row, enum top_view view)
{
	int name = text_fit(&line->name, row->name, columns->name, view == TOP_OWN_LINES);
	int where = text_fit(&line->where, row->where, columns->where,
			     view == TOP_FUNCTIONS || view == TOP_LINES);

	text_fit(&line->source, row->source ?: "", columns->source, false);
	if (line->source.bytes[0])
		append(&line->where, "%*s", columns->where - where + GAP, "");
	if (line->where.bytes[0])
		append(&line->name, "%*s", columns->name - name + GAP, "");
}

static void write_titles(struct top_line *line, const struct top_model *model,
			 const struct top_columns *columns)
{
	static const char *const titles[TOP_VIEW_COUNT][2] = {
		{ "Line", "Went into" }, { "Function", "Where" }, { "Function", "Line" },
		{ "Thread", "Id" },      { "Process", "Id" },     { "State", "" },
		{ "", "Processes" },
	};
	const struct top_query *query = &model->query;
	bool is_of_code = top_view_is_of_code(query->view);
	bool is_by_total = query->order == TOP_BY_TOTAL;
	bool is_by_name = query->order == TOP_BY_NAME;
	bool counts = model->profile && equals(report_for(model).unit, "count");
	const char *share = is_by_name ? "Share" : "*Share";
	const char *total = is_by_total ? "*Total" : "Total";
	const char *time = "Time";
	struct fitted_text name = { "" };

	if (is_of_code) {
		share = query->order == TOP_BY_SELF ? "*Self" : "Self";
		share = is_by_total && !columns->total ? total : share;
		time = is_by_total ? "Total time" : "Self time";
	}
	write_numbers(&line->numbers, columns,
		      (const char *[]){ share, total, counts ? "Samples" : time, "Kind" });
	append(&name, "%s%s", is_by_name ? "*" : "",
	       is_of_code && top_query_follows_callers(query) ? "Caller" : titles[query->view][0]);
	if (query->view == TOP_GROUPS) {
		append(&name, "%s", spell_keys(query->grouping).bytes);
		name.bytes[is_by_name] = (char)toupper((unsigned char)name.bytes[is_by_name]);
	}
	write_names(line, columns,
		    &(struct top_row){ .name = name.bytes,
				       .where = titles[query->view][1],
				       .source = "Source" },
		    query->view);
}

void top_text_line(struct top_line *line, const struct top_model *model,
		   const struct top_columns *columns, const struct top_row *row)
{
	char shares[2][MAX_AMOUNT_TEXT];
	char amount[MAX_AMOUNT_TEXT];

	if (!row) {
		write_titles(line, model, columns);
		return;
	}

	const struct report report = report_for(model);
	weight_t sorted = model->query.order == TOP_BY_TOTAL ? row->cost.total : row->cost.self;
	snprintf(shares[0], MAX_AMOUNT_TEXT, "%.1f%%",
		 percent(columns->total ? row->cost.self : sorted, model->ranking.total));
	snprintf(shares[1], MAX_AMOUNT_TEXT, "%.1f%%",
		 percent(row->cost.total, model->ranking.total));
	write_numbers(
		&line->numbers, columns,
		(const char *[]){ shares[0], shares[1], report_amount(&report, amount, sorted),
				  row->kind == FRAME_MARKER ? "" : frame_kind_label(row->kind) });
	write_names(line, columns, row, model->query.view);
}

void top_text_print(FILE *stream, const struct top_model *model, int width, size_t row_limit)
{
	const struct top_ranking *ranking = &model->ranking;
	const struct top_columns columns = top_text_columns(model, width, 0, row_limit);
	size_t shown = MIN(row_limit, ranking->rows.count);
	struct top_line line;
	weight_t rest = 0;

	fprintf(stream, "%s\n", top_text_summary(model).bytes);
	if (model->query.step_count || model->query.filter[0] || model->query.managed_only) {
		text_fit(&line.name, top_text_scope(model).bytes, width, true);
		fprintf(stream, "%s\n", line.name.bytes);
	}
	for (size_t i = 0; shown && i <= shown; i++) {
		top_text_line(&line, model, &columns, i ? &ranking->rows.items[i - 1] : NULL);
		fprintf(stream, "%s%s%s%s\n", line.numbers.bytes, line.name.bytes, line.where.bytes,
			line.source.bytes);
	}
	for (size_t i = shown; i < ranking->rows.count; i++)
		rest += ranking->rows.items[i].cost.self;
	if (shown < ranking->rows.count)
		fprintf(stream, "  (%.1f%%)  and %zu more\n", percent(rest, ranking->total),
			ranking->rows.count - shown);
	fputc('\n', stream);
}
