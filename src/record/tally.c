#include "record/tally.h"

#define MAX_LABELS (MAX_THREAD_LABELS + 2)

struct tally_row *tally_row(struct tally *tally, const struct tally_key *key)
{
	return table_ensure(&tally->rows, key, sizeof(*key), sizeof(struct tally_row));
}

void tally_add_span(struct tally *tally, struct tally_row *row, struct span span, int64_t slack)
{
	const struct tally_key *key = table_key(row);
	int64_t *end =
		table_ensure(&tally->thread_ends, &key->thread->tid, sizeof(pid_t), sizeof(*end));
	struct span *spans = row->spans.items;
	size_t count = row->spans.count;

	if (!end || !span.length)
		return;
	if (span.start <= *end + (*end ? slack : 0))
		span.start = *end;
	*end = span.start + span.length;
	if (count && spans[count - 1].start + spans[count - 1].length == span.start)
		spans[count - 1].length += span.length;
	else
		tally->span_count += vector_push(&row->spans, span);
}

static size_t describe(const struct tally_key *key, struct label labels[MAX_LABELS])
{
	const struct thread *thread = key->thread;
	size_t count = 0;

	if (thread) {
		struct thread_identity identity = thread_identify(thread);

		count = thread_labels(&identity, labels);
	}
	if (key->state)
		labels[count++] = (struct label){ LABEL_STATE, key->state, 0 };
	if (key->task)
		labels[count++] = (struct label){ LABEL_TASK, key->task, 0 };
	return count;
}

struct error *tally_export(const struct tally *tally, struct collector *collector,
			   struct profile *profile)
{
	struct error *error = NULL;
	frame_list frames = { 0 };

	table_for_each(struct tally_row, row, &tally->rows) {
		const struct tally_key *key = table_key(row);
		struct label labels[MAX_LABELS];

		error = stacks_expand(&collector->stacks, (stack_id)key->stack, &frames)
				? profile_add_timed(profile, frames.items, frames.count, labels,
						    describe(key, labels), row->values, &row->spans)
				: error_oom();
		if (error)
			break;
	}
	vector_free(&frames);
	return error;
}

void tally_clear(struct tally *tally)
{
	table_for_each(struct tally_row, row, &tally->rows)
		vector_free(&row->spans);
	table_clear(&tally->rows);
	table_clear(&tally->thread_ends);
	tally->span_count = 0;
}
