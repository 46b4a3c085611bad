/* Reading Chrome's trace events. Those that nest on a thread are its stack: pairs of B and E, and
 * X, which may come in any order. Instants, counters and asynchronous events have no place in one.
 */

#include <errno.h>

#include "format/input.h"
#include "format/readers.h"
#include "format/timeline/reading.h"

/* Microseconds with a fraction are rounded, so an inner slice can seem to end a little late. */
#define ROUNDING_NS 1000

struct slice {
	int64_t start;
	int64_t end;
	size_t order; /* in the file */
	uint32_t location;
};

struct thread {
	struct stack_owner owner;
	VECTOR(struct slice) slices;
	VECTOR(size_t) open; /* positions in `slices` */
	int64_t last_time;
};

struct reader {
	struct timeline_reader timeline;
	struct table threads;   /* by the text of their ids */
	struct table processes; /* their names, by id */
};

static const json_t *events_of(const json_t *root)
{
	return json_is_array(root) ? root : json_object_get(root, "traceEvents");
}

bool trace_is_format_of(const json_t *root)
{
	return json_is_array(root) ? json_object_get(json_array_get(root, 0), "ph")
				   : events_of(root);
}

/* An id is a number, or with some producers a name. */
static struct thread *thread_of(struct reader *reader, const json_t *event)
{
	const struct stack_owner owner = { whole_number(json_object_get(event, "pid"), 0),
					   whole_number(json_object_get(event, "tid"), 0),
					   text_member(event, "pid"), text_member(event, "tid") };
	struct profile *profile = reader->timeline.builder.profile;
	const int64_t key[] = { owner.pid, owner.tid, profile_intern_string(profile, owner.process),
				profile_intern_string(profile, owner.thread) };
	struct thread *thread = table_ensure(&reader->threads, key, sizeof(key), sizeof(*thread));

	if (thread && !thread->owner.thread)
		thread->owner = owner;
	return thread;
}

static struct error *read_metadata(struct reader *reader, struct thread *thread,
				   const json_t *event)
{
	const char *name = text_member(json_object_get(event, "args"), "name");

	if (equals(text_member(event, "name"), "thread_name"))
		thread->owner.thread = name;
	if (!equals(text_member(event, "name"), "process_name"))
		return NULL;

	const char **known = table_ensure(&reader->processes, &thread->owner.pid,
					  sizeof(thread->owner.pid), sizeof(*known));
	if (known)
		*known = name;
	return known ? NULL : error_oom();
}

static struct error *read_event(struct reader *reader, const json_t *event, size_t order)
{
	struct timeline_reader *timeline = &reader->timeline;
	char phase = *text_member(event, "ph");
	struct slice slice = { .order = order };

	if (!phase || !strchr("BEXM", phase))
		return NULL;

	struct thread *thread = thread_of(reader, event);
	if (!thread)
		return error_oom();
	if (phase == 'M')
		return read_metadata(reader, thread, event);
	TRY(timeline_amount(timeline, event, "ts", &slice.start));
	if (phase == 'X')
		TRY(timeline_amount(timeline, event, "dur", &slice.end));
	slice.end += slice.start;
	if (phase != 'X' && thread->open.count && slice.start < thread->last_time)
		return error_new(EBADMSG, "sort the events by ts", "it is not in time order");
	if (phase != 'X')
		thread->last_time = slice.start;
	if (phase == 'E') {
		/* A recording can start inside a slice. */
		if (thread->open.count)
			thread->slices.items[thread->open.items[--thread->open.count]].end =
				slice.start;
		return NULL;
	}
	TRY(timeline_location(timeline, text_member(event, "name"),
			      timeline->is_own ? text_member(event, "cat") : "",
			      json_object_get(event, "args"), &slice.location));
	if (phase == 'B' && !vector_push(&thread->open, thread->slices.count))
		return error_oom();
	return vector_push(&thread->slices, slice) ? NULL : error_oom();
}

static int outer_first(const void *left_slice, const void *right_slice)
{
	const struct slice *left = left_slice;
	const struct slice *right = right_slice;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	if (left->end != right->end)
		return left->end > right->end ? -1 : 1;
	return left->order < right->order ? -1 : 1;
}

/* Charges the time up to `time` to the open slices, and closes those that end by then. */
static struct error *advance(struct stack_builder *builder, struct thread *thread, int64_t time)
{
	while (thread->open.count) {
		const struct slice *inner =
			&thread->slices.items[thread->open.items[thread->open.count - 1]];
		int64_t until = MIN(inner->end, time);

		if (until > thread->last_time)
			TRY(stack_builder_add(builder, &thread->owner,
					      &(int64_t){ until - thread->last_time }));
		thread->last_time = until;
		if (inner->end > time)
			break;
		thread->open.count--;
		builder->stack.count -= inner->location != 0;
	}
	thread->last_time = time;
	return NULL;
}

static struct error *enter(struct stack_builder *builder, struct thread *thread,
			   struct slice *slice)
{
	TRY(advance(builder, thread, slice->start));
	while (thread->open.count) {
		int64_t outer_end =
			thread->slices.items[thread->open.items[thread->open.count - 1]].end;

		if (slice->end - ROUNDING_NS <= outer_end &&
		    slice->end - outer_end <= outer_end - slice->start) {
			slice->end = MIN(slice->end, outer_end);
			break;
		}
		if (outer_end - ROUNDING_NS > slice->start)
			return error_new(
				EBADMSG, "view it with Perfetto",
				"event %zu overlaps another of its thread, so they are not "
				"calls",
				slice->order);
		slice->start = outer_end;
		TRY(advance(builder, thread, slice->start));
	}
	if (!vector_push(&thread->open, (size_t)(slice - thread->slices.items)))
		return error_oom();
	return slice->location ? stack_builder_push(builder, slice->location) : NULL;
}

static struct error *add_thread(struct reader *reader, struct thread *thread)
{
	struct stack_builder *builder = &reader->timeline.builder;
	const char *const *process =
		table_find(&reader->processes, &thread->owner.pid, sizeof(thread->owner.pid));

	if (process)
		thread->owner.process = *process;
	/* A slice that is never closed lasted at least until its thread's last event. */
	vector_for_each(slice, &thread->slices)
		thread->last_time = MAX(thread->last_time, slice->end);
	while (thread->open.count)
		thread->slices.items[thread->open.items[--thread->open.count]].end =
			thread->last_time;
	vector_sort(&thread->slices, outer_first);
	thread->last_time = INT64_MIN;
	vector_for_each(slice, &thread->slices) {
		slice->start = MAX(slice->start, thread->last_time);
		if (slice->end > slice->start)
			TRY(enter(builder, thread, slice));
	}
	return advance(builder, thread, INT64_MAX);
}

static struct error *read_file(struct reader *reader, const json_t *root)
{
	const json_t *about = json_object_get(root, "otherData");
	const json_t *events = events_of(root);
	struct profile *profile = reader->timeline.builder.profile;

	reader->timeline.is_own = equals(text_member(about, "exporter"), "stacktap");
	profile->time_ns = strtoll(text_member(about, "startUnixNanoseconds"), NULL, 10);
	TRY(timeline_set_type(&reader->timeline, text_member(about, "shows"), "microseconds"));
	for (size_t i = 0; i < json_array_size(events); i++) {
		struct error *error = read_event(reader, json_array_get(events, i), i);

		if (error)
			return error_wrap(error, "event %zu", i);
	}
	table_for_each(struct thread, thread, &reader->threads)
		TRY(add_thread(reader, thread));
	if (!table_count(&profile->samples) && !reader->timeline.is_own)
		return error_new(EBADMSG, "view it with Perfetto",
				 "it is a trace, but none of its events lasts a time on a thread");
	return NULL;
}

struct error *trace_read(struct profile *profile, const json_t *root)
{
	struct reader reader = { .timeline.builder.profile = profile };
	struct error *error = read_file(&reader, root);

	table_for_each(struct thread, thread, &reader.threads) {
		vector_free(&thread->slices);
		vector_free(&thread->open);
	}
	table_clear(&reader.threads);
	table_clear(&reader.processes);
	stack_builder_clear(&reader.timeline.builder);
	return error;
}
