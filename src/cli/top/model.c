#include "cli/top/model.h"

#include <errno.h>

#include "cli/options/output.h"
#include "profile/groups.h"

struct error *top_model_rank(struct top_model *model)
{
	const struct top_ranking *ranking = &model->ranking;

	if (!model->profile)
		return NULL;
	TRY(top_rank(&model->ranking, model->profile, &model->query));
	model->cursor = model->followed && model->cursor < ranking->rows.count ? model->cursor : 0;
	for (size_t i = 0; model->followed && i < ranking->rows.count; i++) {
		if (equals(ranking->rows.items[i].key, model->followed))
			model->cursor = i;
	}
	return NULL;
}

struct error *top_model_show(struct top_model *model, struct profile *profile)
{
	profile_free(model->profile);
	model->profile = profile;

	bool has_own_lines = false;
	if (model->awaits_own_lines)
		TRY(top_has_own_lines(profile, &model->query, &has_own_lines));
	if (has_own_lines) {
		model->home = TOP_OWN_LINES;
		top_model_set_view(model, TOP_OWN_LINES);
	}
	return top_model_rank(model);
}

static void follow(struct top_model *model, char *key)
{
	free(model->followed);
	model->followed = key;
}

void top_model_move(struct top_model *model, long rows)
{
	long last = (long)model->ranking.rows.count - 1;

	model->cursor = (size_t)MAX(MIN((long)model->cursor + rows, last), 0);
	follow(model, model->cursor ? strdup(model->ranking.rows.items[model->cursor].key) : NULL);
}

void top_model_set_view(struct top_model *model, enum top_view view)
{
	model->query.view = view;
	model->awaits_own_lines = false;
	follow(model, NULL);
}

void top_model_open_row(struct top_model *model)
{
	struct top_query *query = &model->query;
	enum top_view inside = top_view_is_of_code(query->view) ? query->view : model->home;

	if (!model->ranking.rows.count || query->step_count == TOP_MAX_STEPS)
		return;

	const struct top_row *row = &model->ranking.rows.items[model->cursor];
	AUTO_FREE char *key = strdup(row->key);
	AUTO_FREE char *name = strdup(row->name);
	if (!key || !name)
		return;
	query->steps[query->step_count++] = (struct top_step){ query->view, TAKE(key), TAKE(name) };
	/* It served to find this row, and would hide what is inside. */
	query->filter[0] = '\0';
	top_model_set_view(model, query->view == TOP_PROCESSES ? TOP_THREADS : inside);
}

void top_model_go_back(struct top_model *model)
{
	struct top_query *query = &model->query;

	if (query->filter[0]) {
		query->filter[0] = '\0';
	} else if (query->step_count) {
		const struct top_step *step = &query->steps[--query->step_count];

		query->view = step->view;
		follow(model, step->key);
		free(step->name);
	}
}

static bool is_inside_group(const struct top_query *query)
{
	for (size_t i = 0; i < query->step_count; i++) {
		if (query->steps[i].view == TOP_GROUPS)
			return true;
	}
	return false;
}

/* After the usual groupings comes that of --group-by again. */
static const struct grouping *next_grouping(const struct top_query *query)
{
	const struct grouping *now = usual_grouping_like(query->grouping);
	const struct grouping *chosen = query->writing.layout.grouping;

	if (now && now < &usual_groupings[USUAL_GROUPING_COUNT - 1])
		return now + 1;
	return now && chosen && chosen->count && !usual_grouping_like(chosen) ? chosen
									      : usual_groupings;
}

void top_model_regroup(struct top_model *model)
{
	struct top_query *query = &model->query;

	if (query->view == TOP_GROUPS) {
		/* A group that was opened means nothing under other keys. */
		while (is_inside_group(query))
			top_model_go_back(model);
		query->grouping = next_grouping(query);
	}
	top_model_set_view(model, TOP_GROUPS);
}

static struct error *save(const struct top_model *model, struct output_settings *settings)
{
	struct format_options options = model->query.writing;
	struct profile *shown = NULL;
	struct output *output = NULL;

	if (!model->ranking.rows.count)
		return error_new(ENODATA, NULL, "there are no samples to save");
	TRY(format_by_extension(settings->path, &settings->format));
	/* Pages get passed around. */
	if (settings->format != FORMAT_TEXT)
		options.source_line = NULL;

	struct error *error = top_extract(model->profile, &model->query, &shown);
	error = error ?: output_settings_open(settings, &output);
	error = error
			?: format_write_profile(settings->format, shown, &options,
						output_stream(output));
	error = error ?: output_commit(output);
	output_free(output);
	profile_free(shown);
	return error;
}

void top_model_save(struct top_model *model)
{
	struct output_settings settings = { .path = model->file };

	if (!model->file[0])
		output_settings_name_by_time(&settings);

	struct error *error = save(model, &settings);
	/* The cure for an unknown extension speaks of a flag that top lacks. */
	const char *cure = !error                  ? NULL
			   : error->code == EINVAL ? "end it in .pb.gz, .html or .txt"
						   : error->cure;
	if (error)
		snprintf(model->notice, sizeof(model->notice), "Not saved: %s%s%s", error->cause,
			 cure ? "; " : "", cure ?: "");
	else
		snprintf(model->notice, sizeof(model->notice), "Saved %s", settings.path);
	error_free(error);
}

void top_model_clear(struct top_model *model)
{
	model->query.filter[0] = '\0';
	while (model->query.step_count)
		top_model_go_back(model);
	follow(model, NULL);
	top_ranking_clear(&model->ranking);
	profile_free(TAKE(model->profile));
}
