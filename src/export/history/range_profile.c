#include "export/history/range_profile.h"

#include <errno.h>
#include <stdio.h>

#include "export/history/thinning.h"
#include "format/archive/sum.h"
#include "profile/query_survey.h"

#define MAX_SAMPLES 20000.0
/* Of the stacks as they are encoded, so that deep ones are fewer. */
#define MAX_STACK_BYTES 2e6
/* Files with few stacks tend to repeat them, so their whole sum may be small, and is soon tried. */
#define CHEAP_BYTES 6e6
#define CHEAP_BYTES_OF_FILE 4e3
/* A drawn stack shares little with the others of its file, so it costs more to read. */
#define DRAWN_SHARE_OF_ROOM 0.5
#define MAX_NOTE 1024

/* What is known of a range before its stacks are read. */
struct scales {
	struct bulk bulk;
	double cheap_bytes_left;
};

struct side_reader {
	const struct history_source *source;
	const struct query *query;
	struct archive_question question;

	struct skim skim; /* of the file in hand */
	struct query_survey *values;
	const char *service; /* that the query asks for, if that is all it asks */
	struct pool types;   /* the first is that of the files that count */
	struct scales held;
	struct scales touched; /* for a range that holds no file's middle */
	struct thinning thinning;
};

/* What is to be said of the result, whichever side it concerns. */
struct notes {
	struct pool warnings;
	struct query_survey values;
	size_t offered_count; /* these two are of the sides that were thinned */
	size_t kept_count;
};

static void keep_warning(void *warnings, enum log_level level, const char *message)
{
	if (level == LOG_LEVEL_WARNING)
		(void)!pool_string(warnings, message);
}

static struct error *read_outline(void *context, size_t position, struct profile **out)
{
	struct side_reader *reader = context;

	skim_clear(&reader->skim);
	TRY(history_source_check(reader->source));
	TRY(archive_skim(&reader->source->listing, position, &reader->skim));
	*out = TAKE(reader->skim.outline);
	return NULL;
}

static struct error *choose_by_query(struct side_reader *reader, const struct profile *outline)
{
	AUTO_FREE uint64_t *met = NULL;

	TRY(query_judge(outline, reader->query, &met));
	vector_for_each(sample, &reader->skim.samples)
		sample->is_chosen = met[sample->labels] == query_all_conditions(reader->query);
	return NULL;
}

/* Until a sample has matched and each key of the grouping was met, there may be a lack to explain.
 */
static struct error *note_values(struct side_reader *reader, struct profile *outline)
{
	const struct query_survey *values = reader->values;

	if (values->has_match && values->found_keys + 1 == 1U << values->query->grouping.count)
		return NULL;

	uint32_t no_stack = profile_intern_stack(outline, &(uint32_t){ 0 }, 0);
	vector_for_each(sample, &reader->skim.samples)
		TRY(profile_add_sample(outline, no_stack, sample->labels, sample->values));

	struct error *error = query_survey_add(reader->values, outline);
	table_clear(&outline->samples);
	return error;
}

static struct error *weigh_skim(void *context, struct profile **outline)
{
	struct side_reader *reader = context;

	TRY(choose_by_query(reader, *outline));
	vector_for_each(sample, &reader->skim.samples) {
		if (sample->is_chosen)
			bulk_add(&reader->held.bulk,
				 bulk_of_sample(sample, (*outline)->sample_types.count));
	}
	reader->held.cheap_bytes_left += CHEAP_BYTES_OF_FILE - (double)reader->skim.stored_size;
	return NULL;
}

static struct error *weigh_summary(void *context, const struct surveyed_file *file)
{
	struct side_reader *reader = context;
	bool is_held = archive_range_holds(reader->question.range, file->interval);
	struct scales *scales = is_held ? &reader->held : &reader->touched;

	if (!file->summary)
		return NULL;

	const char *type = file->summary->type;
	uint32_t mode = is_held ? pool_intern(&reader->types, type, strlen(type)) : 0;
	if (mode)
		return mode == POOL_FAILED ? error_oom() : NULL;

	struct cursor services = file->summary->services;
	for (struct service_total total; summary_take_service(&services, &total);) {
		if (!reader->service || equals(reader->service, total.name))
			bulk_add(&scales->bulk, total.bulk);
	}
	scales->cheap_bytes_left += CHEAP_BYTES_OF_FILE - (double)file->summary->stamp.size;
	return NULL;
}

static const char *sole_service(const struct query *query, enum service_source source)
{
	const struct condition *first = query->conditions.items;

	return query->conditions.count == 1 && equals(first->key, service_key(source)) &&
			       !first->is_negated && !first->expression
		       ? first->value
		       : NULL;
}

/* The summaries know the weight of each service. Any other query takes a pass over the files. */
static struct error *weigh(struct side_reader *reader)
{
	const struct profile *like = reader->question.like;
	struct archive_question question = reader->question;
	struct archive_sum sum;

	reader->service = sole_service(reader->query, reader->source->cache->source);
	if (reader->query->conditions.count && !reader->service) {
		question.prepare = weigh_skim;
		question.query = NULL;
		question.keeps_labels = true;
		question.logger = NULL;
		TRY(archive_sum(&reader->source->listing, &question, &sum));
		profile_free(sum.profile);
		return NULL;
	}
	if (like && !pool_string(&reader->types, profile_default_type_name(like)))
		return error_oom();
	TRY(survey_run(reader->source,
		       &(struct survey){ question.range, UINT64_MAX, weigh_summary, reader }));
	if (reader->held.bulk.sample_count == 0)
		reader->held = reader->touched;
	return NULL;
}

/* Damage to a file's stacks shows only now, and is no reason to lose the other files. */
static struct error *take_samples(void *context, struct profile **file)
{
	struct side_reader *reader = context;
	struct profile *outline = *file;
	char moment[MAX_MOMENT_TEXT];

	TRY(choose_by_query(reader, outline));
	TRY(note_values(reader, outline));

	struct error *error = thinning_take(&reader->thinning, &reader->skim, outline, file);
	if (!error)
		profile_free(outline);
	if (!error || error->code == ENOMEM)
		return error;
	log_warning(reader->question.logger, "the file of %s is left out: %s",
		    moment_spell(moment, outline->time_ns), error->cause);
	error_free(error);
	outline->duration_ns = 0;
	return NULL;
}

static struct error *add_up(struct side_reader *reader, double step, size_t max_samples,
			    struct archive_sum *out)
{
	thinning_clear(&reader->thinning);
	reader->thinning = (struct thinning){ step, .source = reader->source->cache->source };
	reader->question.max_samples = max_samples;
	reader->question.keeps_labels = step > 0;
	TRY(archive_sum(&reader->source->listing, &reader->question, out));
	thinning_restore_totals(&reader->thinning, out->profile);
	return NULL;
}

static struct error *read_range(struct side_reader *reader, struct archive_sum *out)
{
	TRY(weigh(reader));

	const struct bulk *bulk = &reader->held.bulk;
	double room = MIN(MAX_SAMPLES,
			  MAX_STACK_BYTES * (bulk->sample_count + 1) / (bulk->stack_bytes + 1)) +
		      1;
	if (bulk->sample_count < room || CHEAP_BYTES + reader->held.cheap_bytes_left >= 0) {
		struct error *error = add_up(reader, 0, (size_t)room, out);

		if (!error || error->code != E2BIG)
			return error;
		error_free(error);
	}
	/* Files that have come since the weighing cannot make it much larger. */
	return add_up(reader, MAX(bulk->weight / (DRAWN_SHARE_OF_ROOM * room), 1),
		      4 * (size_t)MAX_SAMPLES, out);
}

static struct error *read_side(const struct history_source *source, const struct query *query,
			       const struct archive_question *question, struct notes *notes,
			       struct archive_sum *out)
{
	AUTO_FREE struct side_reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return error_oom();
	*reader = (struct side_reader){ source, query, *question, .values = &notes->values };
	reader->question.read = read_outline;
	reader->question.prepare = take_samples;
	reader->question.query = query;
	reader->question.context = reader;

	struct error *error = read_range(reader, out);
	if (reader->thinning.step > 0) {
		notes->offered_count += reader->thinning.offered_count;
		notes->kept_count += reader->thinning.kept_count;
	}
	skim_clear(&reader->skim);
	pool_clear(&reader->types);
	thinning_clear(&reader->thinning);
	return error;
}

static struct error *join_sides(const struct range_question *question,
				const struct archive_sum *now, const struct archive_sum *base)
{
	const struct side now_side = archive_side(now);
	const struct side base_side = archive_side(base);

	return question->has_base ? sides_compare(&now_side, &base_side, question->measure)
				  : side_describe(&now_side);
}

static struct error *add_notes(struct profile *profile, const struct notes *notes)
{
	char text[MAX_NOTE];

	snprintf(text, sizeof(text),
		 "An estimate, from %zu of the files' %zu stacks, drawn by weight. Totals are "
		 "exact; "
		 "for exact parts, use stacktap convert.",
		 notes->kept_count, notes->offered_count);
	if (notes->offered_count)
		TRY(profile_add_comment(profile, text));
	for (uint32_t i = 0; i < pool_count(&notes->warnings); i++) {
		snprintf(text, sizeof(text), "Warning: %s",
			 (const char *)pool_bytes(&notes->warnings, i));
		TRY(profile_add_comment(profile, text));
	}
	return NULL;
}

struct error *range_profile_make(const struct history_source *source,
				 const struct range_question *question, struct profile **out)
{
	struct notes notes = { .values.query = &question->query };
	const struct logger logger = { keep_warning, &notes.warnings };
	struct archive_question files = { .range = question->range, .logger = &logger };
	struct archive_sum now = { 0 };
	struct archive_sum base = { 0 };
	struct error *error = read_side(source, &question->query, &files, &notes, &now);

	files.range = question->base;
	files.like = now.profile;
	if (!error && question->has_base)
		error = read_side(source, &question->query, &files, &notes, &base);
	query_survey_report(&notes.values, &logger);
	query_survey_clear(&notes.values);
	error = error ?: join_sides(question, &now, &base);
	profile_free(base.profile);
	error = error ?: profile_query(&now.profile, &question->query);
	error = error ?: add_notes(now.profile, &notes);
	pool_clear(&notes.warnings);
	if (error)
		profile_free(now.profile);
	else
		*out = now.profile;
	return error;
}
