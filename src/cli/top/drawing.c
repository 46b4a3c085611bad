#include "cli/top/drawing.h"

#include <curses.h>

#include "cli/top/keys.h"
#include "cli/top/text.h"

/* Above the rows are the summary, the views, the scope and the titles. Below are the latest
 * output and the keys. A low terminal keeps only the titles and the keys. */
#define LINES_ABOVE 4
#define LINES_BELOW 2
#define MAX_KEY_TEXT 64
#define LOW_TERMINAL 10
#define ROOM_FOR_TABS 80
#define ROOM_FOR_LONG_PROMPT 60

static bool is_low(void)
{
	return LINES < LOW_TERMINAL;
}

void top_drawing_prepare(void)
{
	static const short colors[] = {
		[FRAME_PYTHON] = COLOR_GREEN,   [FRAME_NATIVE] = COLOR_CYAN,
		[FRAME_KERNEL] = COLOR_MAGENTA, [FRAME_MARKER] = COLOR_YELLOW,
		[FRAME_JAVA] = COLOR_GREEN,     [FRAME_JAVASCRIPT] = COLOR_GREEN,
	};

	if (*(getenv("NO_COLOR") ?: "") || start_color() != OK || use_default_colors() != OK)
		return;
	for (size_t kind = 0; kind < ARRAY_SIZE(colors); kind++)
		init_pair((short)(kind + 1), colors[kind], -1);
}

long top_drawing_page(void)
{
	return MAX(LINES - (is_low() ? 2 : LINES_ABOVE + LINES_BELOW), 1);
}

/* Continues the current line, as far as it has room. Its last cell stays empty: filling it would
 * move on to the next line. */
static void put(attr_t look, const char *raw, bool keeps_end)
{
	struct fitted_text text;

	text_fit(&text, raw, COLS - 1 - getcurx(stdscr), keeps_end);
	attrset(look);
	addstr(text.bytes);
}

static void draw_heading(const struct top_model *model)
{
	move(0, 0);
	if (model->is_paused) {
		put(A_REVERSE | A_BOLD, " PAUSED ", false);
		put(A_NORMAL, " ", false);
	}
	put(A_BOLD, top_text_summary(model).bytes, false);
	move(1, 0);
	for (enum top_view view = 0; view < TOP_VIEW_COUNT; view++) {
		char tab[32];

		snprintf(tab, sizeof(tab), " %d %.*s ", view,
			 COLS >= ROOM_FOR_TABS ? (int)sizeof(tab) / 2 : 3, top_view_titles[view]);
		put(view == model->query.view ? A_REVERSE : A_NORMAL, tab, false);
	}

	const struct fitted_text scope = top_text_scope(model);
	move(2, 0);
	if (!equals(scope.bytes, top_view_titles[model->query.view]))
		put(A_BOLD, scope.bytes, true);
}

static void draw_line(int y, const struct top_line *line, attr_t look, attr_t name_look)
{
	attrset(look);
	mvhline(y, 0, ' ' | look, COLS);
	addnstr(line->numbers.bytes, COLS - 1);
	attrset(name_look);
	addstr(line->name.bytes);
	attrset(look);
	addstr(line->where.bytes);
	addstr(line->source.bytes);
}

static const char *why_empty(const struct top_model *model)
{
	if (!model->profile)
		return "";
	if (!model->ranking.total && top_model_condition_count(model))
		return "No samples in the window match --where.";
	if (!model->ranking.total)
		return "No samples in the window. For a target that waits, try --mode wall.";
	if (!model->query.filter[0] && top_query_follows_callers(&model->query))
		return "No callers in the window. Esc goes back.";
	return "Nothing matches. Esc goes back.";
}

static void draw_table(const struct top_model *model, int y, size_t *first_row)
{
	const struct top_ranking *ranking = &model->ranking;
	size_t page = (size_t)top_drawing_page();
	size_t first = MIN(MIN(*first_row, model->cursor), MAX(ranking->rows.count, page) - page);
	struct top_line line;

	first = model->cursor < first + page ? first : model->cursor - page + 1;
	*first_row = first;

	const struct top_columns columns = top_text_columns(model, COLS - 1, first, page);
	top_text_line(&line, model, &columns, NULL);
	draw_line(y++, &line, A_BOLD | A_UNDERLINE, A_BOLD | A_UNDERLINE);
	if (!ranking->rows.count && move(y, 0) == OK)
		put(A_NORMAL, why_empty(model), false);
	for (size_t i = first; i < MIN(first + page, ranking->rows.count) && y < LINES; i++) {
		const struct top_row *row = &ranking->rows.items[i];
		attr_t color =
			top_view_is_of_code(model->query.view) ? COLOR_PAIR(row->kind + 1) : 0;

		top_text_line(&line, model, &columns, row);
		if (i == model->cursor)
			draw_line(y++, &line, A_REVERSE, A_REVERSE);
		else
			draw_line(y++, &line, A_NORMAL, color);
	}
}

/* The first are the last to be left out. */
static void draw_keys(const struct top_model *model)
{
	const struct top_query *query = &model->query;
	char only[MAX_KEY_TEXT];
	const char *const keys[][2] = {
		{ "Esc", " back  " },   { "q", " quit  " },   { "?", " help  " },
		{ "Enter", " open  " }, { "/", " filter  " }, { "s", " sort  " },
		{ "p", " pause  " },    { "w", " save  " },   { "y", only },
	};
	bool can_go_back = query->step_count || query->filter[0];

	snprintf(only, sizeof(only), " %s only", managed_kinds_title(model->ranking.kinds));
	for (size_t i = can_go_back ? 0 : 1; i < ARRAY_SIZE(keys); i++) {
		if (getcurx(stdscr) + (int)(strlen(keys[i][0]) + strlen(keys[i][1])) >= COLS)
			return;
		put(A_BOLD, keys[i][0], false);
		put(A_NORMAL, keys[i][1], false);
	}
}

static void draw_last_line(const struct top_model *model)
{
	move(LINES - 1, 0);
	clrtoeol();
	if (model->shows_help) {
		put(A_BOLD, "Any key goes back.", false);
	} else if (model->prompt == TOP_PROMPT_FILTER) {
		put(A_BOLD, "Filter: ", false);
		put(A_NORMAL, model->query.filter, true);
	} else if (model->prompt == TOP_PROMPT_FILE) {
		put(A_BOLD,
		    COLS >= ROOM_FOR_LONG_PROMPT ? "Save as (Enter for stacktap-TIME.pb.gz): "
						 : "Save as: ",
		    false);
		put(A_NORMAL, model->file, true);
	} else if (model->notice[0]) {
		put(A_BOLD, model->notice, false);
	} else {
		draw_keys(model);
	}
}

void top_drawing_draw(const struct top_model *model, const char *last_output, size_t *first_row)
{
	erase();
	if (model->shows_help) {
		for (int y = 0; top_key_help[y] && move(y, 0) == OK; y++)
			put(A_NORMAL, top_key_help[y], false);
	} else if (is_low()) {
		draw_table(model, 0, first_row);
	} else {
		draw_heading(model);
		draw_table(model, LINES_ABOVE - 1, first_row);
		move(LINES - LINES_BELOW, 0);
		put(A_DIM, *last_output ? "Output: " : "", false);
		put(A_DIM, last_output, false);
	}
	draw_last_line(model);
	refresh();
	curs_set(model->prompt != TOP_PROMPT_NONE);
}
