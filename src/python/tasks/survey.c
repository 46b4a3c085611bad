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

/* For greenlets, each look sweeps the heap for so long. Until all has been seen once, it hurries.
 */
#define SWEEPING_NS (NS_PER_MS)
#define FIRST_SWEEPING_NS (10 * NS_PER_MS)

/* Looking for a library that is not there takes at most one part in this many of the time. */
#define SEARCH_COST_RATIO 100

struct look {
	struct survey *survey;
	struct object_reader *reader;
	const struct memory *memory;
	struct memory seen; /* the reader's: `memory`, or that through the cache */
	struct lineage_reader lineages;
	uint64_t unlisted_ns; /* of the greenlets that it finds */
};

static uint64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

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
				      struct survey_sample *sample)
{
	struct lineage_source source = { .asyncio = &look->survey->asyncio };

	return lineage_read(&look->lineages, &source, asyncio_task_of(look->reader, candidate),
			    &sample->lineage);
}

static bool find_greenlets(struct look *look)
{
	look->survey->sweep_began_at = monotonic_ns();
	return greenlet_library_find(look->reader, &look->survey->greenlets.library);
}

static bool list_greenlets(struct look *look, const struct census *census, object_addresses *found)
{
	struct survey *survey = look->survey;
	uint64_t start = cpu_ns();
	bool is_first = !survey->greenlets.finished_sweeps;
	bool has_ended = greenlet_search_sweep(
		&survey->greenlets, look->reader,
		monotonic_ns() + (is_first ? FIRST_SWEEPING_NS : SWEEPING_NS));
	uint64_t now = monotonic_ns();

	(void)census;
	survey->setup_ns += is_first ? cpu_ns() - start : 0;
	/* What the first sweep finds was most likely there all along. For a later one it has come
	 * at any time since the one before. */
	look->unlisted_ns = is_first ? now - survey->sweep_began_at : survey->sweep_ns / 2;
	if (has_ended) {
		survey->sweep_ns = now - survey->sweep_began_at;
		survey->sweep_began_at = now;
	}
	return greenlet_search_list(&survey->greenlets, look->reader, ASYNCIO_MAX_TASKS, found);
}

static enum lineage_outcome read_greenlet(struct look *look, uint64_t candidate,
					  struct survey_sample *sample)
{
	struct survey *survey = look->survey;
	struct lineage_source source = { .greenlets = &survey->greenlets.library,
					 .joining_places = &survey->joining_places };

	if (greenlet_search_is_new(&survey->greenlets, candidate))
		sample->unlisted_ns = look->unlisted_ns;
	return lineage_read(&look->lineages, &source, candidate, &sample->lineage);
}

static const struct kind {
	/* Whether the process has the library. */
	bool (*find)(struct look *look);
	/* False if the list is partial. */
	bool (*list)(struct look *look, const struct census *census, object_addresses *found);
	enum lineage_outcome (*read)(struct look *look, uint64_t candidate,
				     struct survey_sample *sample);
} kinds[SUSPENDED_KIND_COUNT] = {
	[SUSPENDED_TASKS] = { find_asyncio, list_tasks, read_task },
	[SUSPENDED_GREENLETS] = { find_greenlets, list_greenlets, read_greenlet },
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

	enum lineage_outcome outcome = kind->read(look, pick->candidate, &sample);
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
	if (outcome != LINEAGE_SUSPENDED || !vector_push(&look->survey->samples, sample)) {
		vector_free(frames);
		free(sample.lineage.values);
	}
}

static bool find(struct look *look, const struct kind *kind, struct survey_part *part)
{
	if (part->is_found || !part->is_wanted || monotonic_ns() < part->search_due)
		return part->is_found;

	uint64_t start = cpu_ns();
	part->is_found = kind->find(look);
	part->search_due = monotonic_ns() + SEARCH_COST_RATIO * (cpu_ns() - start);
	look->survey->setup_ns += cpu_ns() - start;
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
						 survey->max_depth,
						 survey->labels };
	survey->candidate_count = survey->setup_ns = 0;
	for (enum suspended_kind kind = 0; kind < SUSPENDED_KIND_COUNT; kind++)
		look_at(&look, &kinds[kind], &survey->parts[kind]);
	survey->codes = look.lineages.namer.codes;
}

void survey_drop_samples(struct survey *survey)
{
	vector_for_each(sample, &survey->samples) {
		vector_free(&sample->lineage.frames);
		free(sample->lineage.values);
	}
	vector_free(&survey->samples);
	table_clear(&survey->codes);
	pool_clear(&survey->strings);
}

void survey_clear(struct survey *survey)
{
	survey_drop_samples(survey);
	python_label_reader_free(TAKE(survey->labels));
	greenlet_search_clear(&survey->greenlets);
	table_clear(&survey->joining_places);
	for (enum suspended_kind kind = 0; kind < SUSPENDED_KIND_COUNT; kind++)
		census_clear(&survey->parts[kind].census);
}
