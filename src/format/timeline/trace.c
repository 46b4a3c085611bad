/* Chrome's trace events in JSON, which Perfetto opens. */

#include <inttypes.h>

#include "format/json_frames.h"
#include "format/timeline/tracks.h"
#include "format/writers.h"

#define NS_PER_MICROSECOND 1000

struct printer {
	FILE *stream;
	const struct tracks *tracks;
	const struct track *track;
	const char *separator;
};

static void begin_event(struct printer *printer, char phase, const char *name)
{
	fprintf(printer->stream,
		"%s\n{\"ph\":\"%c\",\"name\":%s,\"pid\":%" PRId64 ",\"tid\":%" PRId64,
		printer->separator, phase, name, printer->track->pid, printer->track->tid);
	printer->separator = ",";
}

/* The format has only microseconds, so one of those stands for a unit that is not of time. */
static void print_time(const struct printer *printer, int64_t at)
{
	const char *unit = printer->tracks->unit;

	if (equals(unit, "nanoseconds"))
		fprintf(printer->stream, ",\"ts\":%" PRId64 ".%03" PRId64, at / NS_PER_MICROSECOND,
			at % NS_PER_MICROSECOND);
	else if (at && equals(unit, "milliseconds"))
		fprintf(printer->stream, ",\"ts\":%" PRId64 "000", at);
	else if (at && equals(unit, "seconds"))
		fprintf(printer->stream, ",\"ts\":%" PRId64 "000000", at);
	else
		fprintf(printer->stream, ",\"ts\":%" PRId64, at);
}

static void print_edge(void *context, const struct slice_edge *edge)
{
	struct printer *printer = context;
	const struct slice_name *name = pool_bytes(&printer->tracks->names, edge->name);

	begin_event(printer, edge->opens ? 'B' : 'E', name->name);
	print_time(printer, edge->at);
	fprintf(printer->stream, ",\"cat\":\"%s\"", frame_kind_name(name->kind));
	if (edge->opens && name->file) {
		fprintf(printer->stream, ",\"args\":{\"file\":%s", name->file);
		if (name->first_line)
			fprintf(printer->stream, ",\"line\":%" PRIu32, name->first_line);
		fputc('}', printer->stream);
	}
	fputc('}', printer->stream);
}

static void print_metadata(struct printer *printer, const char *key, const char *name)
{
	begin_event(printer, 'M', key);
	fprintf(printer->stream, ",\"args\":{\"name\":%s}}", name);
}

struct error *trace_write(const struct profile *profile, const struct format_options *options,
			  FILE *stream)
{
	struct tracks tracks;
	struct printer printer = { stream, &tracks, NULL, "" };

	(void)options;
	TRY(tracks_init(&tracks, profile));
	fputs("{\"traceEvents\":[", stream);
	table_for_each(struct track, track, &tracks.by_thread) {
		printer.track = track;
		print_metadata(&printer, "\"process_name\"", track->process);
		print_metadata(&printer, "\"thread_name\"", track->thread);
		track_visit(track, print_edge, &printer);
	}
	fprintf(stream,
		"],\n\"otherData\":{\"exporter\":\"stacktap\",\"shows\":%s,"
		"\"startUnixNanoseconds\":\"%" PRId64 "\"}}\n",
		tracks.title, profile->time_ns);
	tracks_clear(&tracks);
	return NULL;
}
