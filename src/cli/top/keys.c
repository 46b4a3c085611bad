#include "cli/top/keys.h"

#include <curses.h>
#include <limits.h>
#include <wctype.h>

#define ESCAPE 0x1b
#define DELETE 0x7f
#define KILL_LINE 0x15
/* Puts curses' codes beyond Unicode, so that one switch serves for both. */
#define SPECIAL(code) (0x200000 + (code))

const char *const top_key_help[] = {
	"0 to 6, Tab   own lines, functions, lines, threads, processes, states, groups",
	"g             group by process name, container or unit, in turn",
	"Up, Down      choose a row; also j, k, PgUp, PgDn, Home, End",
	"Enter, Right  open it: a function's callers, or what a thread does",
	"Esc, Left     drop the filter, or go back",
	"/             filter the rows by name or place",
	"s             sort by self time, total time or name",
	"y             Python, Java or JavaScript only: other time goes to such a caller",
	"v             the next value, such as samples instead of time",
	"t             with --tasks: threads instead of suspended tasks, or back",
	"p, Space      pause the view; sampling goes on",
	"w             save the samples behind these rows as a profile",
	"Ctrl-L        redraw",
	"q             quit",
	"",
	"Self is the share of the window in which a function was the innermost frame.",
	"Total is the share in which it was anywhere on the stack.",
	"An own line's self includes the libraries that it called.",
	NULL,
};

static wint_t plain_code(struct top_key key)
{
	wint_t code = key.is_special ? SPECIAL(key.code) : key.code;

	if (code == '\r' || code == SPECIAL(KEY_ENTER))
		return '\n';
	return code == DELETE || code == SPECIAL(KEY_BACKSPACE) ? '\b' : code;
}

static void edit(char text[TOP_MAX_TYPED], wint_t code)
{
	size_t length = strlen(text);

	if (code == KILL_LINE || code == ESCAPE) {
		length = 0;
	} else if (code == '\b') {
		while (length && (text[--length] & 0xc0) == 0x80)
			;
	} else if (iswprint(code) && length + MB_LEN_MAX < TOP_MAX_TYPED) {
		length += (size_t)MAX(wctomb(text + length, (wchar_t)code), 0);
	}
	text[length] = '\0';
}

static void answer_prompt(struct top_model *model, wint_t code)
{
	bool is_file = model->prompt == TOP_PROMPT_FILE;

	edit(is_file ? model->file : model->query.filter, code);
	if (code == '\n' && is_file)
		top_model_save(model);
	if (code == '\n' || code == ESCAPE)
		model->prompt = TOP_PROMPT_NONE;
}

/* How many rows a key moves the cursor by. */
static long distance(wint_t code, long page)
{
	switch (code) {
	case 'k':
	case SPECIAL(KEY_UP):
		return -1;
	case 'j':
	case SPECIAL(KEY_DOWN):
		return 1;
	case SPECIAL(KEY_PPAGE):
		return -page;
	case SPECIAL(KEY_NPAGE):
		return page;
	case SPECIAL(KEY_HOME):
		return INT_MIN;
	case SPECIAL(KEY_END):
		return INT_MAX;
	default:
		return 0;
	}
}

static void obey(struct top_model *model, wint_t code)
{
	struct top_query *query = &model->query;

	switch (code) {
	case '0' ... '0' + TOP_VIEW_COUNT - 1:
		top_model_set_view(model, (enum top_view)(code - '0'));
		break;
	case '\t':
		top_model_set_view(model, (query->view + 1) % TOP_VIEW_COUNT);
		break;
	case '\n':
	case SPECIAL(KEY_RIGHT):
		top_model_open_row(model);
		break;
	case ESCAPE:
	case '\b':
	case SPECIAL(KEY_LEFT):
		top_model_go_back(model);
		break;
	case '/':
		model->prompt = TOP_PROMPT_FILTER;
		top_model_move(model, INT_MIN);
		break;
	case 'g':
		top_model_regroup(model);
		break;
	case 's':
		query->order = (query->order + 1) % TOP_ORDER_COUNT;
		top_model_move(model, INT_MIN);
		break;
	case 'y':
		query->managed_only = !query->managed_only || query->view == TOP_OWN_LINES;
		if (query->view <= TOP_FUNCTIONS)
			top_model_set_view(model, TOP_FUNCTIONS);
		break;
	case 'v':
		query->type_shift++;
		break;
	case 't':
		query->prefers_threads = !query->prefers_threads;
		break;
	case 'p':
	case ' ':
		model->is_paused = !model->is_paused;
		break;
	case 'w':
		model->prompt = TOP_PROMPT_FILE;
		model->file[0] = '\0';
		break;
	case '?':
	case 'h':
		model->shows_help = true;
		break;
	case 'q':
		model->has_quit = true;
		break;
	default:
		break;
	}
}

struct error *top_keys_press(struct top_model *model, struct top_key key, long page)
{
	wint_t code = plain_code(key);

	model->notice[0] = '\0';
	if (model->shows_help) {
		model->shows_help = false;
		return NULL;
	}
	if (distance(code, page) && (key.is_special || !model->prompt)) {
		top_model_move(model, distance(code, page));
		return NULL;
	}
	if (model->prompt)
		answer_prompt(model, code);
	else
		obey(model, code);
	return top_model_rank(model);
}
