#include "cli/top/rows.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "format/report/parts.h"
#include "format/traceback.h"
#include "profile/groups.h"
#include "profile/labels.h"
#include "python/frames/cell.h"
#include "shape/library_call.h"

/* Stands for a row that is made when a stack shows the frame to be own. */
#define NO_ROW_YET (NO_ROW - 1)

static bool is_needed(const struct top_query *query, enum top_view view)
{
	for (size_t i = 0; i < query->step_count; i++) {
		if (query->steps[i].view == view)
			return true;
	}
	return view == query->view;
}

/* The text lasts as long as the ranking. */
PRINTF_LIKE(2) static const char *keep(struct top_rows *rows, const char *format, ...)
{
	const char *kept = NULL;
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		kept = pool_string(&rows->ranking->texts, text);
		free(text);
	}
	va_end(arguments);
	rows->is_out_of_memory |= !kept;
	return kept ?: "";
}

/* The first row with a key gives the name: a thread that is renamed stays one row. */
static uint32_t add_row(struct top_rows *rows, struct top_row row)
{
	struct top_ranking *ranking = rows->ranking;
	const char *filter = rows->query->filter;
	uint32_t number = pool_intern(&ranking->keys, row.key, strlen(row.key));

	if (number < ranking->rows.count)
		return number;
	row.name = keep(rows, "%s", row.name);
	row.is_listed = strcasestr(row.name, filter) || strcasestr(row.where, filter) ||
			strcasestr(row.source ?: "", filter);
	rows->is_out_of_memory |= number == POOL_FAILED || !vector_push(&ranking->rows, row);
	return number;
}

static uint32_t add_frame_row(struct top_rows *rows, const struct frame *frame, enum top_view view)
{
	bool by_line = view == TOP_LINES && frame->line;
	struct function_home home = function_home(frame);
	const char *path = by_line ? frame->file : home.path;
	uint32_t line = by_line ? frame->line : home.line;
	const char *shown = frame->module && !by_line ? base_name(path) : traceback_file_of(frame);

	if (!is_needed(rows->query, view))
		return NO_ROW;
	return add_row(rows,
		       (struct top_row){
			       .key = keep(rows, "%d %d %" PRIu32 " %zu %s%s", view, frame->kind,
					   line, strlen(path), path, frame->name),
			       .name = frame->name,
			       .where = line ? keep(rows, "%s:%" PRIu32, shown, line)
					     : keep(rows, "%s", shown),
			       .kind = frame->kind,
		       });
}

static struct row_numbers numbers_in_code(struct top_rows *rows, const struct frame *frame)
{
	struct row_numbers numbers = { .in[TOP_OWN_LINES] = NO_ROW_YET };

	numbers.in[TOP_FUNCTIONS] = add_frame_row(rows, frame, TOP_FUNCTIONS);
	numbers.in[TOP_LINES] = add_frame_row(rows, frame, TOP_LINES);
	return numbers;
}

static void number_frame(struct top_rows *rows, const struct frame *frame)
{
	rows->is_out_of_memory |= !vector_push(&rows->by_frame, numbers_in_code(rows, frame));
}

static const char *text_or_unknown(const struct profile *profile, uint32_t set, const char *key)
{
	const char *text = label_text(profile, set, key);

	return *text ? text : "[unknown]";
}

static void number_labels(struct top_rows *rows, uint32_t set)
{
	const struct profile *profile = rows->profile;
	int64_t pid = label_number(profile, set, LABEL_PID);
	int64_t tid = label_number(profile, set, LABEL_TID);
	const char *process = process_title(text_or_unknown(profile, set, LABEL_PROCESS),
					    label_text(profile, set, LABEL_EXECUTABLE));
	const char *state = text_or_unknown(profile, set, LABEL_STATE);
	char room[MAX_GROUP_TITLE];
	const char *group = is_needed(rows->query, TOP_GROUPS)
				    ? group_title(profile, set, rows->query->grouping, room)
				    : "";
	const struct top_row named[TOP_VIEW_COUNT] = {
		[TOP_THREADS] = { .key = keep(rows, "thread %" PRId64, tid),
				  text_or_unknown(profile, set, LABEL_THREAD),
				  tid ? keep(rows, "tid %" PRId64 " of %s %" PRId64, tid, process,
					     pid)
				      : "" },
		[TOP_PROCESSES] = { .key = keep(rows, "process %" PRId64 " %s", pid, process),
				    process,
				    pid ? keep(rows, "pid %" PRId64, pid) : "" },
		/* Samples have no state in the modes that see only running threads. */
		[TOP_STATES] = { .key = keep(rows, "state %s", state),
				 tid && equals(state, "[unknown]") ? "running" : state,
				 "" },
		[TOP_GROUPS] = { .key = keep(rows, "group %s", group), group, "" },
	};
	struct row_numbers numbers = { 0 };

	for (enum top_view view = TOP_THREADS; view < TOP_VIEW_COUNT; view++)
		numbers.in[view] = add_row(rows, named[view]);
	rows->is_out_of_memory |= !vector_push(&rows->by_labels, numbers);
}

static void number_rows(struct top_rows *rows)
{
	const struct top_query *query = rows->query;
	const char *lacking =
		query->managed_only ? managed_kinds_title(rows->frames.kinds) : "frames";
	const struct frame nothing = frame_named(FRAME_MARKER, keep(rows, "[no %s]", lacking));

	vector_for_each(frame, &rows->frames.all)
		number_frame(rows, frame);
	number_frame(rows, &nothing);
	for (uint32_t set = 1; set <= pool_count(&rows->profile->label_sets); set++)
		number_labels(rows, set);
	for (size_t i = 0; i < query->step_count; i++)
		rows->step_rows[i] = add_row(rows, (struct top_row){ .key = query->steps[i].key,
								     .name = query->steps[i].name,
								     .where = "" });
}

struct error *top_rows_init(struct top_rows *rows)
{
	rows->ranked.own = rows->query->writing.own;
	TRY(profile_frames_init(&rows->frames, rows->profile));
	rows->ranking->kinds = rows->frames.kinds;
	number_rows(rows);
	return rows->is_out_of_memory ? error_oom() : NULL;
}

static uint32_t add_own_row(struct top_rows *rows, const struct frame *frame)
{
	const struct format_options *writing = &rows->query->writing;
	const char *line =
		writing->source_line ? writing->source_line(writing->source_context, frame) : NULL;
	char place[MAX_PLACE_TEXT];
	char source[MAX_FITTED_BYTES];

	report_spell_place(place, frame);
	report_strip_source(source, line ?: "");
	return add_row(rows, (struct top_row){
				     .key = keep(rows, "own %" PRIu32 " %zu %s%s", frame->line,
						 strlen(frame->file), frame->file,
						 frame->line ? "" : frame->name),
				     .name = place,
				     .where = keep(rows, "%s", frame->name),
				     .source = *source ? keep(rows, "%s", source)
						       : keep(rows, "(in %s)", frame->name),
				     .kind = frame->kind,
			     });
}

/* A stack without an own line has a row for its library. */
static bool push_library(struct top_rows *rows)
{
	const char *library = rows->blame.library;
	const char *name = *library == '[' ? library : keep(rows, "[in %s]", library);
	struct row_numbers numbers = { .in[TOP_FUNCTIONS] = NO_ROW, .in[TOP_LINES] = NO_ROW };

	numbers.in[TOP_OWN_LINES] =
		add_row(rows, (struct top_row){ .key = keep(rows, "library %s", library),
						.name = name,
						.where = "",
						.source = "",
						.kind = FRAME_MARKER });
	return vector_push(&rows->stack, numbers);
}

static bool rank_frames(struct top_rows *rows, uint32_t stack)
{
	size_t depth;
	const uint32_t *locations = profile_stack(rows->profile, stack, &depth);

	/* Groups have a view of their own. */
	depth -= profile_group_depth(rows->profile, stack);
	ranked_stack_restart(&rows->ranked);
	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(&rows->frames, locations[depth], &count);

		for (size_t i = first; i < first + count; i++) {
			if (!ranked_stack_push(&rows->ranked, &rows->frames.all.items[i]))
				return false;
		}
	}
	return true;
}

static bool find_blame(struct top_rows *rows)
{
	struct pool *names = &rows->ranking->texts;

	rows->blame = (struct blame){ .call = "", .work = "", .library = "[no frames]" };
	if (!rows->ranked.frames.count)
		return true;
	if (!blame_stack(&rows->ranked, names, &rows->blame))
		return false;
	blame_only_sources(&rows->ranked, names, &rows->blame);
	return rows->blame.library != NULL;
}

static struct row_numbers numbers_of(struct top_rows *rows, size_t index, bool ends_wait)
{
	const struct frame *frame = rows->ranked.frames.items[index].frame;
	struct row_numbers *kept = &rows->by_frame.items[frame - rows->frames.all.items];
	bool is_own = rows->blame.is_own && ranked_stack_is_own(&rows->ranked, index);

	if (is_own && kept->in[TOP_OWN_LINES] == NO_ROW_YET)
		kept->in[TOP_OWN_LINES] = add_own_row(rows, frame);

	struct row_numbers numbers = *kept;
	if (ends_wait && kernel_entry(frame)) {
		const struct frame call = frame_named(FRAME_KERNEL, kernel_entry(frame));

		numbers = numbers_in_code(rows, &call);
	}
	if (rows->query->managed_only && !frame_is_managed(frame))
		numbers.in[TOP_FUNCTIONS] = numbers.in[TOP_LINES] = NO_ROW;
	numbers.in[TOP_OWN_LINES] = is_own ? kept->in[TOP_OWN_LINES] : NO_ROW;
	return numbers;
}

bool top_rows_read(struct top_rows *rows, const struct profile_sample *sample)
{
	const struct top_query *query = rows->query;
	bool needs_own = is_needed(query, TOP_OWN_LINES);
	const char *state = label_text(rows->profile, sample->labels, LABEL_STATE);
	bool is_waiting = *state && !equals(state, "running");
	bool is_cut = !query->keeps_waits && is_waiting;

	rows->stack.count = 0;
	if (!rank_frames(rows, sample->stack) || (needs_own && !find_blame(rows)))
		return false;
	if (equals(state, "gil"))
		rows->blame.work = "waiting for the GIL";
	rows->ranking->has_waits |= is_waiting;

	size_t depth = is_cut ? blame_wait_depth(&rows->ranked) : rows->ranked.frames.count;
	for (size_t i = depth; i--;) {
		if (!vector_push(&rows->stack, numbers_of(rows, i, is_cut && i + 1 == depth)))
			return false;
	}

	struct row_numbers nothing = rows->by_frame.items[rows->by_frame.count - 1];
	nothing.in[TOP_OWN_LINES] = NO_ROW;
	if ((query->managed_only ? !rows->ranked.has_managed : !depth) &&
	    !vector_push(&rows->stack, nothing))
		return false;
	return (!needs_own || rows->blame.is_own || push_library(rows)) && !rows->is_out_of_memory;
}

void top_rows_clear(struct top_rows *rows)
{
	profile_frames_clear(&rows->frames);
	vector_free(&rows->by_frame);
	vector_free(&rows->by_labels);
	vector_free(&rows->stack);
	ranked_stack_clear(&rows->ranked);
}
