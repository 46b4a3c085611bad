#pragma once

/* The model of `top` is what it shows and what the user has asked of it, apart from any
 * terminal. */

#include "cli/top/ranking.h"
#include "record/recording.h"
#include "shape/shaping.h"

#define TOP_MAX_NOTICE 512

enum top_prompt {
	TOP_PROMPT_NONE,
	TOP_PROMPT_FILTER,
	TOP_PROMPT_FILE,
};

struct top_model {
	struct profile *profile; /* NULL until the first interval is over */
	struct recording_counts counts;
	const struct query *conditions; /* of --where; may be NULL */
	struct top_query query;
	struct top_ranking ranking;
	enum top_view home;    /* what a thread or a state opens on */
	bool awaits_own_lines; /* it turns to them when there are some, unless a view was chosen */
	size_t cursor;
	char *followed; /* the key of the row that the cursor stays with; NULL keeps it on top */
	enum top_prompt prompt;
	char file[TOP_MAX_TYPED];
	char notice[TOP_MAX_NOTICE];
	bool is_paused;
	bool shows_help;
	bool has_quit;
};

static inline size_t top_model_condition_count(const struct top_model *model)
{
	return model->conditions ? model->conditions->conditions.count : 0;
}

/* Answers the query anew. */
MUST_USE struct error *top_model_rank(struct top_model *model);

/* Takes `profile` over. */
MUST_USE struct error *top_model_show(struct top_model *model, struct profile *profile);

/* Moves the cursor as far as the rows allow. */
void top_model_move(struct top_model *model, long rows);

/* These four change the query, which is then to be answered anew. */
void top_model_set_view(struct top_model *model, enum top_view view);
void top_model_regroup(struct top_model *model);
void top_model_open_row(struct top_model *model);
void top_model_go_back(struct top_model *model);

/* Writes what is shown to `file`, or under a name with the time. The notice tells how it went. */
void top_model_save(struct top_model *model);

void top_model_clear(struct top_model *model);
