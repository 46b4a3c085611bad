#include "format/archive/sum.h"

#include <errno.h>
#include <stdio.h>

#include "profile/churn.h"
#include "profile/merge.h"
#include "profile/query.h"

#define MAX_LISTED_FAULTS 5
#define MAX_COMMENTS 5

struct tally {
	size_t count;
	struct time_range span;
};

struct reading {
	const struct archive_listing *listing;
	const struct archive_question *question;
	bool takes_touched;
	struct profile *profile;
	struct churn churn;
	struct tally added;
	struct tally other_modes;
	size_t touched_count;
	size_t fault_count;
	size_t removed_count;
	size_t dropped_comments;
	bool mixes_rates;
};

static int64_t middle_of(struct time_range interval)
{
	return interval.since + (interval.until - interval.since) / 2;
}

bool archive_range_holds(struct time_range range, struct time_range interval)
{
	return range.since <= middle_of(interval) && middle_of(interval) < range.until;
}

/* Files come newest first. */
static void count(struct tally *tally, struct time_range interval)
{
	if (!tally->count++)
		tally->span.until = interval.until;
	tally->span.since = interval.since;
}

static struct error *note_fault(struct reading *reading, struct error *error)
{
	if (error->code == ENOMEM || error->code == ECANCELED)
		return error;
	if (error->code == ENOENT)
		reading->removed_count++;
	else if (reading->fault_count++ < MAX_LISTED_FAULTS)
		log_warning(reading->question->logger, "a file of %s is left out: %s",
			    reading->listing->path, error->cause);
	error_free(error);
	return NULL;
}

static bool has_other_mode(const struct reading *reading, const struct profile *file)
{
	const struct profile *like = reading->question->like ?: reading->profile;
	struct error *error = like ? profile_match_types(like, file) : NULL;
	bool differs = error != NULL;

	error_free(error);
	return differs;
}

static struct error *add(struct reading *reading, size_t position, struct profile **file)
{
	const struct archive_question *question = reading->question;
	struct time_range interval =
		archive_interval(reading->listing, position, (*file)->duration_ns);

	if (!archive_range_holds(question->range, interval)) {
		if (interval.until <= question->range.since)
			return NULL;
		reading->touched_count++;
		if (!reading->takes_touched)
			return NULL;
	}
	if (has_other_mode(reading, *file)) {
		count(&reading->other_modes, interval);
		return NULL;
	}
	if (question->prepare)
		TRY(question->prepare(question->context, file));
	if (question->query)
		TRY(profile_filter(file, question->query));
	reading->mixes_rates |= reading->profile && reading->profile->period != (*file)->period;
	count(&reading->added, interval);
	if (reading->profile && reading->profile->comments.count >= MAX_COMMENTS) {
		reading->dropped_comments += (*file)->comments.count;
		(*file)->comments.count = 0;
	}
	TRY(question->keeps_labels ? profile_accumulate(&reading->profile, *file)
				   : churn_accumulate(&reading->churn, &reading->profile, *file));
	if (table_count(&reading->profile->samples) > (question->max_samples ?: SIZE_MAX))
		return error_new(E2BIG, "ask for a shorter range", "the sum has too many stacks");
	return NULL;
}

static struct error *add_files(struct reading *reading, size_t first, size_t end)
{
	const struct archive_question *question = reading->question;

	while (end-- > first) {
		struct profile *file = NULL;
		struct error *error = question->read ? question->read(question->context, end, &file)
						     : archive_read(reading->listing, end, &file);

		error = error ? note_fault(reading, error) : add(reading, end, &file);
		profile_free(file);
		TRY(error);
	}
	return NULL;
}

static bool has_met_nothing(const struct reading *reading)
{
	return !reading->added.count && !reading->other_modes.count && !reading->fault_count &&
	       !reading->removed_count;
}

static struct error *add_range(struct reading *reading)
{
	const struct archive_listing *listing = reading->listing;
	struct time_range range = reading->question->range;
	size_t first = archive_position(listing, range.since);
	size_t end = archive_position(listing, range.until);
	/* The names alone tell how far the file before the range can reach. */
	struct time_range reach =
		first ? archive_interval(listing, first - 1, INT64_MAX) : (struct time_range){ 0 };
	bool may_hold = first && middle_of(reach) >= range.since;
	bool may_touch = first && reach.until > range.since;

	TRY(add_files(reading, first - may_hold, end));
	if (!has_met_nothing(reading) || !(reading->touched_count || (may_touch && !may_hold)))
		return NULL;
	reading->takes_touched = true;
	return add_files(reading, first - may_touch, end);
}

static struct error *note_losses(const struct reading *reading)
{
	char text[80];

	if (!reading->profile)
		return NULL;
	snprintf(text, sizeof(text), "Further notes, in earlier files: %zu",
		 reading->dropped_comments);
	if (reading->dropped_comments)
		TRY(profile_add_comment(reading->profile, text));
	return churn_note(&reading->churn, reading->profile);
}

static void warn(const struct reading *reading)
{
	const struct logger *logger = reading->question->logger;
	const char *path = reading->listing->path;
	char span[MAX_RANGE_TEXT];

	if (reading->fault_count > MAX_LISTED_FAULTS)
		log_warning(logger, "%zu files of %s in all could not be read",
			    reading->fault_count, path);
	if (reading->removed_count)
		log_warning(logger, "%zu of the files of %s went away before they were read",
			    reading->removed_count, path);
	if (reading->other_modes.count)
		log_warning(logger,
			    "%zu of the files of %s, %s, are left out, since they were recorded in "
			    "another mode; ask for that range by itself",
			    reading->other_modes.count, path,
			    time_range_spell(span, reading->other_modes.span));
	if (reading->mixes_rates)
		log_warning(logger,
			    "the files of %s were recorded at several rates: times are right, but "
			    "counts of samples, as in folded stacks, mix the rates",
			    path);
}

static struct error *refuse_empty(const struct reading *reading)
{
	const struct archive_listing *listing = reading->listing;
	char asked[MAX_RANGE_TEXT];
	char there[MAX_RANGE_TEXT];
	char cure[2 * MAX_RANGE_TEXT];

	if (!listing->starts.count)
		return error_new(ENODATA,
				 "name a directory of 'serve --dir', or the files themselves",
				 "the directory %s has no file with a name like "
				 "stacktap-20260131T140500.000Z.pb.gz",
				 listing->path);

	size_t next = archive_position(listing, reading->question->range.until);
	int length = snprintf(cure, sizeof(cure), "it has recordings %s",
			      time_range_spell(there, archive_extent(listing)));
	if (has_met_nothing(reading) && next && next < listing->starts.count)
		snprintf(cure + length, sizeof(cure) - (size_t)length, ", with a gap until %s",
			 moment_spell(there, listing->starts.items[next]));
	return error_new(ENODATA, cure, "%s has nothing %s %s", listing->path,
			 has_met_nothing(reading) ? "recorded" : "that can be used",
			 time_range_spell(asked, reading->question->range));
}

struct error *archive_sum(const struct archive_listing *listing,
			  const struct archive_question *question, struct archive_sum *out)
{
	struct reading reading = { listing, question, .churn = { question->query } };
	struct error *error = add_range(&reading) ?: note_losses(&reading);

	churn_clear(&reading.churn);
	if (error) {
		profile_free(reading.profile);
		return error;
	}
	warn(&reading);
	if (!reading.profile)
		return refuse_empty(&reading);
	*out = (struct archive_sum){ reading.profile, reading.added.span, reading.added.count };
	return NULL;
}
