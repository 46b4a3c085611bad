#include "format/html/page_tables.h"

#include "format/report/latency.h"
#include "format/report/parts.h"
#include "profile/compare.h"
#include "profile/groups.h"
#include "profile/labels.h"
#include "profile/managed_share.h"
#include "profile/moves.h"
#include "python/frames/cell.h"
#include "shape/own_view.h"

#define NO_ROW UINT32_MAX

struct stack_views {
	uint32_t all; /* these four are calls */
	uint32_t managed;
	uint32_t own;
	uint32_t own_functions; /* without their library calls */
	uint32_t line;          /* the site + 1 that the report charges it to, or 0 */
	uint32_t call;          /* these three are texts, as in struct blame */
	uint32_t work;
	uint32_t library;
};

static uint32_t add_bytes(struct page_tables *tables, struct pool *pool, const void *bytes,
			  size_t size)
{
	uint32_t number = pool_intern(pool, bytes, size);

	tables->is_out_of_memory |= number == POOL_FAILED;
	return number;
}

static uint32_t add_text(struct page_tables *tables, const char *text)
{
	return add_bytes(tables, &tables->texts, text, strlen(text));
}

static uint32_t add_site(struct page_tables *tables, const struct frame *frame)
{
	/* A function stays the same one when an edit moves it down its file. */
	bool has_first_line = !frame->module && !tables->is_comparison;
	uint32_t name = add_text(tables, frame->name);
	uint32_t file = add_text(tables, frame->file);
	uint32_t function[] = { frame->kind, name,
				frame->module ? add_text(tables, frame->module->path) : file,
				has_first_line ? frame->start_line : 0 };
	uint32_t site[] = { add_bytes(tables, &tables->functions, function, sizeof(function)), file,
			    frame->line };

	return add_bytes(tables, &tables->sites, site, sizeof(site));
}

static void add_source(struct page_tables *tables, const struct frame *frame, uint32_t site)
{
	const struct format_options *options = tables->options;
	const char *line = options->source_line && frame_is_managed(frame)
				   ? options->source_line(options->source_context, frame)
				   : NULL;
	char stripped[MAX_FITTED_BYTES];

	if (!line)
		return;
	report_strip_source(stripped, line);

	uint32_t source[] = { site, add_text(tables, stripped) };
	add_bytes(tables, &tables->sources, source, sizeof(source));
}

static void add_cell(struct page_tables *tables, const struct frame *frame)
{
	const char *title = cell_title_or(frame, NULL);

	if (!title)
		return;

	uint32_t cell[] = { add_text(tables, frame->file), add_text(tables, title) };
	add_bytes(tables, &tables->cells, cell, sizeof(cell));
}

static uint32_t add_call(struct page_tables *tables, uint32_t caller, uint32_t site)
{
	uint32_t call[] = { caller, site };

	return add_bytes(tables, &tables->calls, call, sizeof(call)) + 1;
}

/* Gives the innermost call, and in `group` that of the group frames, with which every view begins.
 * Leaves the other frames in `tables->stack`. */
static uint32_t add_all_frames(struct page_tables *tables, uint32_t stack, uint32_t *group)
{
	const struct frame no_frames = frame_named(FRAME_MARKER, "[no frames]");
	size_t depth;
	const uint32_t *locations = profile_stack(tables->profile, stack, &depth);
	size_t call_depth = depth - profile_group_depth(tables->profile, stack);
	uint32_t call = 0;

	tables->stack.count = 0;
	if (!depth) {
		tables->is_out_of_memory |= !vector_push(&tables->stack, no_frames);
		return add_call(tables, 0, add_site(tables, &no_frames));
	}
	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(&tables->frames, locations[depth], &count);

		for (size_t i = 0; i < count; i++)
			call = add_call(tables, call, tables->frame_sites.items[first + i]);
		if (depth >= call_depth)
			*group = call;
		else if (!vector_append(&tables->stack, tables->frames.all.items + first, count))
			tables->is_out_of_memory = true;
	}
	return call;
}

static bool add_view(struct page_tables *tables, enum frame_selection selection, uint32_t *call)
{
	frame_list *view = &tables->view;

	view->count = 0;
	if (!vector_append(view, tables->stack.items, tables->stack.count))
		return false;
	if (selection == FRAMES_OWN
		    ? !own_view_apply(tables->ranked.own, view->items, &view->count, &tables->names)
		    : !selection_apply(selection, view))
		return false;
	vector_for_each(frame, view)
		*call = add_call(tables, *call, add_site(tables, frame));
	return true;
}

static bool add_blame(struct page_tables *tables, struct stack_views *views)
{
	struct ranked_stack *ranked = &tables->ranked;
	const struct frame *frames = tables->stack.items;
	struct blame blame;

	if (!ranked_stack_fill(ranked, frames, tables->stack.count) ||
	    !blame_stack(ranked, &tables->names, &blame))
		return false;

	bool has_latency_line = tables->is_latency && (blame.is_own || tables->is_of_gil);
	blame_only_sources(ranked, &tables->names, &blame);
	if (!blame.library)
		return false;
	tables->has_own_line |= blame.is_own;
	if (blame.is_own || has_latency_line)
		views->line = add_site(tables, &frames[blame.line]) + 1;
	for (size_t i = 0; blame.is_own && i < tables->stack.count; i++) {
		if (ranked_stack_is_own(ranked, i))
			views->own_functions = add_call(tables, views->own_functions,
							add_site(tables, &frames[i]));
	}
	if (!*blame.call)
		blame.call = blame.is_own ? CALL_OF_NOTHING : blame.library;
	views->call = add_text(tables, blame.call);
	views->work = add_text(tables, equals(blame.work, blame.call) ? "" : blame.work);
	views->library = add_text(tables, blame.library);
	return true;
}

static uint32_t add_stack(struct page_tables *tables, uint32_t stack)
{
	uint32_t group = 0;
	uint32_t all = add_all_frames(tables, stack, &group);
	struct stack_views views = { .all = all, .managed = group, .own = group };

	if (!tables->has_managed || tables->is_out_of_memory)
		return views.all;
	if (!add_view(tables, FRAMES_MANAGED, &views.managed) ||
	    !add_view(tables, FRAMES_OWN, &views.own) || !add_blame(tables, &views))
		tables->is_out_of_memory = true;
	return add_bytes(tables, &tables->views, &views, sizeof(views));
}

static struct error *add_parked_threads(struct page_tables *tables)
{
	const struct profile *profile = tables->profile;
	struct distinct_stacks distinct;
	struct latency latency;

	TRY(distinct_stacks_init(&distinct, profile, profile_default_type(profile),
				 report_spell_frame));

	struct error *error = latency_init(&latency, profile, &distinct, tables->ranked.own);
	for (uint32_t set = 0; !error && set < pool_count(&profile->label_sets); set++) {
		int64_t ids[] = { label_number(profile, set + 1, LABEL_PID),
				  label_number(profile, set + 1, LABEL_TID) };
		const struct latency_row *thread = table_find(&latency.threads, ids, sizeof(ids));

		if ((thread && thread->is_parked) || label_find(profile, set + 1, LABEL_PARKED))
			add_bytes(tables, &tables->parked, &set, sizeof(set));
	}
	tables->is_of_gil = latency.is_of_gil;
	latency_clear(&latency);
	distinct_stacks_clear(&distinct);
	return error;
}

static bool fill(struct page_tables *tables)
{
	size_t stack_count = pool_count(&tables->profile->stacks);

	vector_for_each(frame, &tables->frames.all) {
		uint32_t site = add_site(tables, frame);

		if (!vector_push(&tables->frame_sites, site))
			return false;
		add_source(tables, frame, site);
		add_cell(tables, frame);
		tables->has_managed |= frame_is_managed(frame);
	}
	tables->stack_rows = calloc(stack_count + 1, sizeof(*tables->stack_rows));
	if (!tables->stack_rows)
		return false;
	for (size_t id = 0; id <= stack_count; id++)
		tables->stack_rows[id] = NO_ROW;
	table_for_each(struct profile_sample, sample, &tables->profile->samples) {
		if (tables->stack_rows[sample->stack] == NO_ROW)
			tables->stack_rows[sample->stack] = add_stack(tables, sample->stack);
	}
	return !tables->is_out_of_memory;
}

static struct error *follow_moves(struct page_tables *tables)
{
	struct moves moves = { 0 };
	struct error *error = moves_find(&moves, tables->profile, &tables->frames);

	moves_apply(&moves, tables->profile, &tables->frames);
	moves_clear(&moves);
	return error;
}

struct error *page_tables_init(struct page_tables *tables, const struct profile *profile,
			       const struct format_options *options)
{
	bool is_of_managed;

	*tables = (struct page_tables){
		.profile = profile,
		.options = options,
		.ranked.own = options->own,
		.is_comparison = profile_is_comparison(profile),
	};
	tables->is_latency = !tables->is_comparison && latency_applies(profile);
	TRY(profile_frames_init(&tables->frames, profile));
	if (tables->is_comparison)
		TRY(follow_moves(tables));
	TRY(profile_is_mostly_managed(profile, &tables->frames, &is_of_managed));
	if (tables->is_latency)
		TRY(add_parked_threads(tables));
	if (!fill(tables))
		return error_oom();
	tables->opens_on_own = is_of_managed && tables->has_own_line;
	return NULL;
}

void page_tables_clear(struct page_tables *tables)
{
	pool_clear(&tables->texts);
	pool_clear(&tables->cells);
	pool_clear(&tables->functions);
	pool_clear(&tables->sites);
	pool_clear(&tables->sources);
	pool_clear(&tables->calls);
	pool_clear(&tables->views);
	pool_clear(&tables->parked);
	free(tables->stack_rows);
	profile_frames_clear(&tables->frames);
	vector_free(&tables->frame_sites);
	vector_free(&tables->stack);
	vector_free(&tables->view);
	ranked_stack_clear(&tables->ranked);
	pool_clear(&tables->names);
}
