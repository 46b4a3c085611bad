#include "python/tasks/survey.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/marker.h"
#include "base/time_share.h"
#include "python/tasks/task_list.h"

/* A task that ends between the listing and its reading is lost, so the readings of a look are kept
 * short. After a long listing they may take twice this. */
#define READING_NS (3 * NS_PER_MS / 2)
#define FIRST_GUESS_NS 50000
#define ALWAYS_READ 48 /* however long so few take */
#define PICKS_PER_BATCH 32
#define COST_MEMORY 8 /* in looks */

#define MAX_READS_TO_LIST 200000
#define LOOKS_PER_WHOLE_LISTING 64

/* When not all can be read, each look glances for so long at those that seem to rest. The first
 * looks hurry, since until then the busy tasks are not known from the rest. */
#define GLANCING_NS (NS_PER_MS / 2)
#define FIRST_GLANCING_NS (20 * NS_PER_MS)
#define HURRIED_LOOKS 3

/* For greenlets, each look sweeps the heap for so long. It hurries until all has been seen once,
 * and then within a share, which helps where a late find matters most: few greenlets in a short
 * run. */
#define SWEEPING_NS READING_NS
#define HURRIED_SWEEPING_NS (10 * NS_PER_MS)
#define FEW_GREENLETS 1000
static const struct time_share sweep_share = { 500 * NS_PER_MS, 200 };

/* For finding a library, which may be in the middle of its import or may never come. */
static const struct time_share search_share = { 50 * NS_PER_MS, 200 };

struct look {
	struct survey *survey;
	struct object_reader *reader;
	const struct memory *memory;
	struct memory seen; /* the reader's: `memory`, or that through the cache */
	struct lineage_reader lineages;
	struct lineage_source source; /* each listing sets it */
	uint64_t unlisted_ns;         /* of the greenlets that it finds */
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

	look->source = (struct lineage_source){ .libraries.asyncio = &look->survey->asyncio };
	return asyncio_list_candidates(look->reader, &look->survey->asyncio,
				       census->look_count % LOOKS_PER_WHOLE_LISTING ? &old : NULL,
				       found);
}

/* A task in C has in a row what it awaits, its coroutine and its name. */
static uint64_t glance_at_task(void *context, uint64_t candidate)
{
	const struct look *look = context;
	uint64_t members[3] = { 0 };

	memory_read(&look->seen, candidate + look->survey->asyncio.task_awaited, members,
		    sizeof(members));
	return XXH3_64bits(members, sizeof(members));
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
	bool hurries = is_first ? survey->haste >= HASTE_TO_SET_UP
				: survey->haste == HASTE_TO_SWEEP_AGAIN &&
					  table_count(&census->entries) < FEW_GREENLETS &&
					  time_share_allows(&sweep_share, survey->sweep_busy_until,
							    monotonic_ns());
	bool has_ended = greenlet_search_sweep(
		&survey->greenlets, look->reader,
		monotonic_ns() + (hurries ? HURRIED_SWEEPING_NS : SWEEPING_NS));
	uint64_t now = monotonic_ns();
	uint64_t spent_ns = cpu_ns() - start;
	uint64_t extra_ns = hurries ? spent_ns - MIN(spent_ns, SWEEPING_NS) : 0;

	look->source = (struct lineage_source){ .libraries.greenlets = &survey->greenlets.library,
						.joining_places = &survey->joining_places };
	survey->setup_ns += is_first ? spent_ns : extra_ns;
	time_share_charge(&sweep_share, &survey->sweep_busy_until, now, extra_ns);
	survey->sweep_lag_ns = MAX(survey->sweep_ns, now - survey->sweep_began_at);
	/* What the first sweep finds was most likely there all along. For a later one it has come
	 * at any time since the one before. */
	look->unlisted_ns = survey->sweep_lag_ns / (is_first ? 1 : 2);
	if (has_ended) {
		survey->sweep_ns = now - survey->sweep_began_at;
		survey->sweep_began_at = now;
	}
	return greenlet_search_list_some(&survey->greenlets, look->reader, ASYNCIO_MAX_TASKS,
					 found);
}

static uint64_t glance_at_greenlet(void *context, uint64_t candidate)
{
	const struct look *look = context;

	look->reader->reads_left = MAX_READS_TO_LIST;
	return greenlet_state_of(look->reader, &look->survey->greenlets.library, candidate)
		.top_frame;
}

static const struct kind {
	/* Whether the process has the library. */
	bool (*find)(struct look *look);
	/* False if the list is partial. */
	bool (*list)(struct look *look, const struct census *census, object_addresses *found);
	census_glancer *glance;
} kinds[SUSPENDED_KIND_COUNT] = {
	[SUSPENDED_TASKS] = { find_asyncio, list_tasks, glance_at_task },
	[SUSPENDED_GREENLETS] = { find_greenlets, list_greenlets, glance_at_greenlet },
};

static uint64_t fingerprint_of(const struct lineage *lineage)
{
	uint64_t hash = XXH3_64bits_withSeed(lineage->name, strlen(lineage->name), lineage->wait);

	vector_for_each(frame, &lineage->frames)
		hash = XXH3_64bits_withSeed(&frame->line, sizeof(frame->line), hash);
	return hash;
}

static void add_sample(struct look *look, struct census *census, const struct census_pick *pick,
		       struct family *family, bool is_whole)
{
	struct survey_sample sample = { .lineage.name = "", .pick = *pick };
	frame_list *frames = &sample.lineage.frames;
	bool has_room = vector_push(frames, *marker_frame(MARKER_AWAITING));
	enum lineage_outcome outcome = lineage_finish(family, &sample.lineage);

	if (greenlet_search_is_new(&look->survey->greenlets, pick->candidate))
		sample.unlisted_ns = look->unlisted_ns;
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
	if (!has_room || outcome != LINEAGE_SUSPENDED ||
	    !vector_push(&look->survey->samples, sample))
		lineage_clear(&sample.lineage);
}

static void read_picks(struct look *look, struct census *census, const census_picks *picks,
		       bool is_whole)
{
	struct family *families[PICKS_PER_BATCH];

	look->seen = page_cache_over(look->lineages.cache, *look->memory);
	for (size_t first = 0; first < picks->count; first += PICKS_PER_BATCH) {
		const struct census_pick *batch = picks->items + first;
		size_t count = MIN(picks->count - first, PICKS_PER_BATCH);

		for (size_t i = 0; i < count; i++)
			families[i] =
				lineage_begin(&look->lineages, &look->source, batch[i].candidate);
		lineage_reader_refresh(&look->lineages);
		for (size_t i = 0; i < count; i++)
			add_sample(look, census, &batch[i], families[i], is_whole);
	}
}

static bool find(struct look *look, const struct kind *kind, struct survey_part *part)
{
	uint64_t now = monotonic_ns();

	if (part->is_found || !part->is_wanted ||
	    !time_share_allows(&search_share, part->busy_until, now))
		return part->is_found;

	uint64_t start = cpu_ns();
	part->is_found = kind->find(look);

	uint64_t spent_ns = cpu_ns() - start;
	time_share_charge(&search_share, &part->busy_until, now, spent_ns);
	look->survey->setup_ns += spent_ns;
	part->reading_ns = FIRST_GUESS_NS;
	return part->is_found;
}

static void glance(struct look *look, const struct kind *kind, struct census *census)
{
	bool hurries =
		look->survey->haste >= HASTE_TO_SET_UP && census->look_count <= HURRIED_LOOKS;
	uint64_t start = cpu_ns();

	look->seen = page_cache_over(look->lineages.cache, *look->memory);
	census_glance(census, kind->glance, look,
		      monotonic_ns() + (hurries ? FIRST_GLANCING_NS : GLANCING_NS));
	look->survey->setup_ns += hurries ? cpu_ns() - start : 0;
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
	uint64_t allowed_ns = MIN(listing_ns, 2 * READING_NS);
	double quota = (double)MAX(allowed_ns, READING_NS) / part->reading_ns;
	if (table_count(&part->census.entries) <= ALWAYS_READ)
		quota = ALWAYS_READ;
	else if ((double)table_count(&part->census.entries) > quota)
		glance(look, kind, &part->census);
	if (census_choose(&part->census, quota, &picks) && picks.count) {
		start = cpu_ns();
		read_picks(look, &part->census, &picks, is_whole);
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
						 survey->labels,
						 survey->space };
	survey->candidate_count = survey->setup_ns = 0;
	for (enum suspended_kind kind = 0; kind < SUSPENDED_KIND_COUNT; kind++)
		look_at(&look, &kinds[kind], &survey->parts[kind]);
	survey->codes = look.lineages.namer.codes;
}

void survey_drop_samples(struct survey *survey)
{
	vector_for_each(sample, &survey->samples)
		lineage_clear(&sample->lineage);
	vector_free(&survey->samples);
	table_clear(&survey->codes);
	pool_clear(&survey->strings);
}

void survey_clear(struct survey *survey)
{
	survey_drop_samples(survey);
	greenlet_search_clear(&survey->greenlets);
	python_label_reader_free(survey->labels);
	table_clear(&survey->joining_places);
	for (enum suspended_kind kind = 0; kind < SUSPENDED_KIND_COUNT; kind++)
		census_clear(&survey->parts[kind].census);
}
