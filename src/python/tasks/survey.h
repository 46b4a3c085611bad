#pragma once

/* A survey looks at one process's suspended work again and again. Each look lists the candidates,
 * and reads as many as it has time for (census.h). It owns all that it has, and belongs in a
 * worker. */

#include "python/tasks/census.h"
#include "python/tasks/greenlet_search.h"
#include "python/tasks/lineage.h"

enum suspended_kind {
	SUSPENDED_TASKS,
	SUSPENDED_GREENLETS,
	SUSPENDED_KIND_COUNT
};

struct survey_sample {
	struct lineage lineage; /* its frames begin with [awaiting] */
	struct census_pick pick;
	uint64_t unlisted_ns; /* for which it is expected to have been there before it was found */
	bool has_stayed;      /* in one wait since it was last read */
};

/* What a look may spend beyond its usual time. */
enum survey_haste {
	HASTE_NONE,
	HASTE_TO_SET_UP,
	HASTE_TO_SWEEP_AGAIN, /* as well */
};

/* With the first five members filled in, a zeroed one is ready. */
struct survey {
	struct python_runtime runtime;
	size_t max_depth;
	uint64_t space;
	struct python_label_reader *labels; /* may be NULL; the survey frees it */
	enum survey_haste haste;

	struct survey_part {
		bool is_wanted; /* set by the owner, on a sign that the process uses the library */
		bool is_found;
		uint64_t busy_until; /* by the time of looking for it */
		struct census census;
		double reading_ns; /* the usual CPU time for one */
	} parts[SUSPENDED_KIND_COUNT];
	struct python_asyncio asyncio;
	struct greenlet_search greenlets;
	struct table joining_places;
	uint64_t sweep_began_at;
	uint64_t sweep_busy_until;
	uint64_t sweep_ns;    /* how long the last whole sweep took; 0 during the first */
	const char *obstacle; /* why tasks that the process may have cannot be read, or NULL */

	/* Of the latest look. */
	VECTOR(struct survey_sample) samples;
	size_t candidate_count;
	uint64_t sweep_lag_ns; /* for how long a new greenlet can stay unfound */
	uint64_t setup_ns;     /* CPU time that later looks will not need */
	struct table codes;    /* of struct known_code, for all frames of the samples */
	struct pool strings;
};

/* `cache` is only borrowed as room. */
void survey_look(struct survey *survey, const struct memory *memory, struct page_cache *cache);

/* Frees what the latest look has left. */
void survey_drop_samples(struct survey *survey);

void survey_clear(struct survey *survey);
