#include "format/event.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/marker.h"
#include "format/json_frames.h"
#include "format/signal_text.h"
#include "format/style.h"
#include "format/workload_text.h"

static void print_stall(FILE *stream, const struct event_stall *stall)
{
	fprintf(stream, "%s for %" PRIu64 " ms%s",
		stall->is_gil ? "the GIL was held against waiting threads"
			      : "the event loop did not poll",
		(uint64_t)(stall->length_ns / NS_PER_MS), stall->is_ongoing ? " so far" : "");
}

void event_print_title(FILE *stream, const struct event *event)
{
	fprintf(stream, "%s: ", event_kind_name(event->kind));
	if (event->kind == WATCH_CALL) {
		text_print(stream, event->subject);
	} else if (event->kind == WATCH_STALL) {
		print_stall(stream, &event->stall);
	} else if (event->kind == WATCH_THROW) {
		fputc('(', stream);
		text_print(stream, event->exception.type ?: "unknown type");
		fputs(event->exception.message ? ") " : ")", stream);
		text_print(stream, event->exception.message ?: "");
	} else {
		signal_print(stream, &event->signal);
	}
}

void event_write_text(FILE *stream, const struct event *event,
		      const struct traceback_options *options)
{
	time_t seconds = (time_t)(event->time_ns / NS_PER_SECOND);
	struct tm local;
	char clock[16];

	strftime(clock, sizeof(clock), "%H:%M:%S", localtime_r(&seconds, &local));
	style_set(stream, options->color, STYLE_BOLD);
	fprintf(stream, "#%" PRIu32 "%s ", event->number, event->is_repeat ? " again" : "");
	event_print_title(stream, event);
	style_set(stream, options->color, STYLE_PLAIN);
	fprintf(stream, "\n%s.%03d, process %d (", clock,
		(int)(event->time_ns % NS_PER_SECOND / NS_PER_MS), event->where.pid);
	text_print(stream, process_title(event->where.process, event->where.executable));
	fprintf(stream, "), thread %d (", event->where.tid);
	text_print(stream, event->where.thread);
	fputc(')', stream);
	workload_print(stream, ", ", event->where.workload);
	fputc('\n', stream);
	if (!event->is_repeat)
		traceback_print(stream, event->frames, event->frame_count, options);
	fputc('\n', stream);
}

static void put_particulars(json_t **object, const struct event *event)
{
	if (event->signal.number)
		json_put_signal(object, &event->signal);
	if (event->exception.type)
		json_put(object, "type", json_from_bytes(event->exception.type));
	if (event->exception.message)
		json_put(object, "message", json_from_bytes(event->exception.message));
	if (event->kind != WATCH_STALL)
		return;
	json_put(object, "stall", json_string(event->stall.is_gil ? "gil" : "loop"));
	json_put(object, "seconds", json_real((double)event->stall.length_ns / NS_PER_SECOND));
	json_put(object, "ongoing", json_boolean(event->stall.is_ongoing));
}

struct error *event_write_json(FILE *stream, const struct event *event)
{
	time_t seconds = (time_t)(event->time_ns / NS_PER_SECOND);
	json_t *object = json_object();
	struct tm universal;
	char date[32];

	strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &universal));
	json_put(&object, "event", json_string(event_kind_name(event->kind)));
	json_put(&object, "on", json_from_bytes(event->rule));
	json_put(&object, "time",
		 json_sprintf("%s.%06dZ", date, (int)(event->time_ns % NS_PER_SECOND / 1000)));
	json_put(&object, "pid", json_integer(event->where.pid));
	json_put(&object, "tid", json_integer(event->where.tid));
	json_put(&object, "process", json_from_bytes(event->where.process));
	json_put(&object, "thread", json_from_bytes(event->where.thread));
	if (event->where.executable && *event->where.executable)
		json_put(&object, LABEL_EXECUTABLE, json_from_bytes(event->where.executable));
	json_put_workload(&object, event->where.workload);
	put_particulars(&object, event);
	json_put(&object, "stack", json_integer(event->number));
	json_put(&object, "frames", json_from_frames(event->frames, event->frame_count));

	bool is_written = object && !json_dumpf(object, stream, JSON_REAL_PRECISION(9));
	json_decref(object);
	fputc('\n', stream);
	return is_written ? NULL : error_oom();
}

struct error *event_profile_new(struct profile **out)
{
	static const struct value_type type = { "events", "count" };

	return profile_new(&(struct profile_header){ .sample_types = &type,
						     .sample_type_count = 1,
						     .period_type = type,
						     .period = 1,
						     .time_ns = (int64_t)clock_ns(CLOCK_REALTIME) },
			   out);
}

struct error *event_profile_add(struct profile *profile, const struct event *event)
{
	struct label labels[1 + MAX_THREAD_LABELS] = { { LABEL_EVENT, event->rule, 0 } };
	size_t count = 1 + thread_labels(&event->where, labels + 1);

	return profile_add(profile, event->frames, event->frame_count, labels, count,
			   &(int64_t){ 1 });
}

struct error *event_profile_add_skipped(struct profile *profile, const char *rule, uint64_t count)
{
	struct frame marker = frame_named(FRAME_MARKER, cause_marker(CAUSE_LOST));

	return profile_add(profile, &marker, 1, &(struct label){ LABEL_EVENT, rule, 0 }, 1,
			   &(int64_t){ (int64_t)count });
}
