/* speedscope's own format: one profile of events for each thread. */

#include <inttypes.h>

#include "format/timeline/tracks.h"
#include "format/writers.h"

struct printer {
	FILE *stream;
	const char *separator;
};

static const char *unit_of(const struct tracks *tracks)
{
	static const char *const known[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds", "bytes" };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (equals(tracks->unit, known[i]))
			return known[i];
	}
	return "none";
}

static void print_frames(const struct tracks *tracks, FILE *stream)
{
	for (uint32_t number = 0; number < pool_count(&tracks->names); number++) {
		const struct slice_name *name = pool_bytes(&tracks->names, number);

		fprintf(stream, "%s\n{\"name\":%s", number ? "," : "", name->name);
		if (name->file)
			fprintf(stream, ",\"file\":%s", name->file);
		if (name->first_line)
			fprintf(stream, ",\"line\":%" PRIu32, name->first_line);
		/* A reader could not tell these from Python's or from native ones. */
		if (name->kind == FRAME_JAVA || name->kind == FRAME_JAVASCRIPT)
			fprintf(stream, ",\"kind\":\"%s\"", frame_kind_name(name->kind));
		fputc('}', stream);
	}
}

static void print_edge(void *context, const struct slice_edge *edge)
{
	struct printer *printer = context;

	fprintf(printer->stream, "%s\n{\"type\":\"%c\",\"frame\":%" PRIu32 ",\"at\":%" PRId64 "}",
		printer->separator, edge->opens ? 'O' : 'C', edge->name, edge->at);
	printer->separator = ",";
}

/* Gives the position of the track in which most happens. */
static size_t print_profiles(const struct tracks *tracks, FILE *stream)
{
	size_t position = 0;
	size_t busiest = 0;
	size_t most_pieces = 0;

	table_for_each(struct track, track, &tracks->by_thread) {
		fprintf(stream,
			"%s\n{\"type\":\"evented\",\"name\":%s,\"unit\":\"%s\",\"startValue\":0,"
			"\"endValue\":%" PRId64 ",\"events\":[",
			position ? "," : "", track->title, unit_of(tracks), track->end);
		track_visit(track, print_edge, &(struct printer){ stream, "" });
		fputs("]}", stream);
		if (track->pieces.count > most_pieces) {
			most_pieces = track->pieces.count;
			busiest = position;
		}
		position++;
	}
	/* The viewer takes a file without any for a damaged one. */
	if (!position)
		fputs("{\"type\":\"evented\",\"name\":\"no samples\",\"unit\":\"none\","
		      "\"startValue\":0,\"endValue\":0,\"events\":[]}",
		      stream);
	return busiest;
}

struct error *speedscope_write(const struct profile *profile, const struct format_options *options,
			       FILE *stream)
{
	struct tracks tracks;

	(void)options;
	TRY(tracks_init(&tracks, profile));
	fprintf(stream,
		"{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
		"\"exporter\":\"stacktap\",\"name\":%s,\n\"shared\":{\"frames\":[",
		tracks.title);
	print_frames(&tracks, stream);
	fputs("]},\n\"profiles\":[", stream);

	size_t busiest = print_profiles(&tracks, stream);
	fprintf(stream, "],\n\"activeProfileIndex\":%zu}\n", busiest);
	tracks_clear(&tracks);
	return NULL;
}
