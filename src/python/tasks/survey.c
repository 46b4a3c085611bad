#include "python/tasks/survey.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/marker.h"
#include "python/tasks/task_list.h"

/* A task that ends between the listing and its reading is lost, so the readings of a look are kept
 * short. They may take as long as the listing did. */
#define READING_NS (3 * NS_PER_MS / 2)
#define FIRST_GUESS_NS 50000
#define LEAST_QUOTA 3
#define COST_MEMORY 8 /* in looks */

#define MAX_READS_TO_LIST 200000
#define MAX_READS_FOR_ONE 50000
#define LOOKS_PER_WHOLE_LISTING 64

/* Looking for a library that is not there takes at most one part in this many of the time. */
#define SEARCH_COST_RATIO 100

struct look {
	struct survey *survey;
	struct object_reader *reader;
	const struct memory *memory;
	struct memory seen; /* the reader's: `memory`, or that through the cache */
	struct lineage_reader lineages;
};

static bool find_asyncio(struct look *look)
{
	struct survey *survey = look->survey;
	enum python_asyncio_status status =
		python_asyncio_find(&survey->runtime, look->memory, &survey->asyncio);

	survey->obstacle =
		status == PYTHON_ASYNCIO_TOO_OLD ? python_asyncio_obstacle(status) : NULL;
	return !python_asyncio_obstacle(status);
}

static bool is_old(const void *census, uint64_t candidate)
{
	return census_is_old(census, candidate);
}

static bool list_tasks(struct look *look, const struct census *census, object_addresses *found)
{
	struct old_candidates old = { is_old, census };

	return asyncio_list_candidates(look->reader, &look->survey->asyncio,
				       census->look_count % LOOKS_PER_WHOLE_LISTING ? &old : NULL,
				       found);
}

static enum lineage_outcome read_task(struct look *look, uint64_t candidate,
				      struct lineage *lineage)
{
	return lineage_read(&look->lineages, &look->survey->asyncio,
			    asyncio_task_of(look->reader, candidate), lineage);
}

static const struct kind {
	/* Whether the process has the library. */
	bool (*find)(struct look *look);
	/* False if the list is partial. */
	bool (*list)(struct look *look, const struct census *census, object_addresses *found);
	enum lineage_outcome (*read)(struct look *look, uint64_t candidate,
				     struct lineage *lineage);
} kinds[SUSPENDED_KIND_COUNT] = {
	[SUSPENDED_TASKS] = { find_asyncio, list_tasks, read_task },
};

static uint64_t fingerprint_of(const struct lineage *lineage)
{
	uint64_t hash = XXH3_64bits_withSeed(lineage->name, strlen(lineage->name), lineage->wait);

	vector_for_each(frame, &lineage->frames)
		hash = XXH3_64bits_withSeed(&frame->line, sizeof(frame->line), hash);
	return hash;
}

static void read_pick(struct look *look, const struct kind *kind, struct census *census,
		      const struct census_pick *pick, bool is_whole)
{
	struct survey_sample sample = { .lineage.name = "", .pick = *pick };
	frame_list *frames = &sample.lineage.frames;

	if (!vector_push(frames, *marker_frame(MARKER_AWAITING)))
		return;
	look->reader->reads_left = MAX_READS_FOR_ONE;
	lineage_reader_refresh(&look->lineages);

	enum lineage_outcome outcome = kind->read(look, pick->candidate, &sample.lineage);
	if (outcome == LINEAGE_MOVING) {
		sample.lineage.name = "";
		if (vector_push(frames, *marker_frame(CAUSE_MOVING)))
			outcome = LINEAGE_SUSPENDED;
	}
	if (outcome == LINEAGE_GONE && !is_whole)
		census_forget(census, pick->candidate);
	else
		sample.has_stayed =
			census_note(census, pick->candidate, fingerprint_of(&sample.lineage));
	if (outcome != LINEAGE_SUSPENDED || !vector_push(&look->survey->samples, sample))
		vector_free(frames);
}

static uint64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool find(struct look *look, const struct kind *kind, struct survey_part *part)
{
	if (part->is_found || !part->is_wanted || monotonic_ns() < part->search_due)
		return part->is_found;

	uint64_t start = cpu_ns();
	part->is_found = kind->find(look);
	part->search_due = monotonic_ns() + SEARCH_COST_RATIO * (cpu_ns() - start);
	part->reading_ns = FIRST_GUESS_NS;
	return part->is_found;
}

static void look_at(struct look *look, const struct kind *kind, struct survey_part *part)
{
	AUTO_ADDRESSES object_addresses found = { 0 };
	census_picks picks = { 0 };

	look->seen = *look->memory;
	look->reader->reads_left = MAX_READS_TO_LIST;
	if (!find(look, kind, part))
		return;

	uint64_t start = cpu_ns();
	bool is_whole = kind->list(look, &part->census, &found);

	census_update(&part->census, found.items, found.count, is_whole, 2 * ASYNCIO_MAX_TASKS,
		      monotonic_ns());
	look->survey->candidate_count += table_count(&part->census.entries);

	uint64_t listing_ns = cpu_ns() - start;
	double quota = (double)MAX(listing_ns, READING_NS) / part->reading_ns;
	if (census_choose(&part->census, MAX(quota, LEAST_QUOTA), &picks) && picks.count) {
		look->seen = page_cache_over(look->lineages.cache, *look->memory);
		start = cpu_ns();
		vector_for_each(pick, &picks)
			read_pick(look, kind, &part->census, pick, is_whole);
		part->reading_ns +=
			((double)(cpu_ns() - start) / (double)picks.count - part->reading_ns) /
			COST_MEMORY;
	}
	vector_free(&picks);
}

void survey_look(struct survey *survey, const struct memory *memory, struct page_cache *cache)
{
	struct look look = { .survey = survey, .memory = memory };
	AUTO_READER struct object_reader reader = object_reader_of(&survey->runtime, &look.seen, 0);

	look.reader = &reader;
	look.lineages = (struct lineage_reader){ { .reader = &reader, .strings = &survey->strings },
						 cache,
						 survey->max_depth };
	survey->candidate_count = 0;
	for (enum suspended_kind kind = 0; kind < SUSPENDED_KIND_COUNT; kind++)
		look_at(&look, &kinds[kind], &survey->parts[kind]);
	survey->codes = look.lineages.namer.codes;
}

void survey_drop_samples(struct survey *survey)
{
	vector_for_each(sample, &survey->samples)
		vector_free(&sample->lineage.frames);
	vector_free(&survey->samples);
	table_clear(&survey->codes);
	pool_clear(&survey->strings);
}

void survey_clear(struct survey *survey)
{
	survey_drop_samples(survey);
	for (enum suspended_kind kind = 0; kind < SUSPENDED_KIND_COUNT; kind++)
		census_clear(&survey->parts[kind].census);
}
