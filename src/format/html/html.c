/* The html format: the page that is built from html/, with the profile inside it as JSON.
 * html/profile.js reads that JSON. */

#include <inttypes.h>

#include "base/text.h"
#include "format/writers.h"
#include "profile/compare.h"
#include "profile/frames.h"

#define PROFILE_SLOT "@PROFILE@"

static const unsigned char page[] = {
#include "html_page.inc"
	0
};

/* Each pool but the first holds rows of numbers, which refer to rows of the pools before it. */
struct tables {
	const struct profile *profile;
	struct profile_frames frames;
	struct pool texts;
	struct pool functions; /* kind, name, file or library, first line */
	struct pool sites;     /* function, file, line */
	struct pool calls;     /* the caller's row + 1 or else 0, site: a tree of all stacks */
	VECTOR(uint32_t) frame_sites;
	VECTOR(uint32_t) sample_calls;
	bool is_comparison;
	bool is_out_of_memory;
};

static uint32_t add_bytes(struct tables *tables, struct pool *pool, const void *bytes, size_t size)
{
	uint32_t number = pool_intern(pool, bytes, size);

	tables->is_out_of_memory |= number == POOL_FAILED;
	return number;
}

static uint32_t add_text(struct tables *tables, const char *text)
{
	return add_bytes(tables, &tables->texts, text, strlen(text));
}

static uint32_t add_site(struct tables *tables, const struct frame *frame)
{
	/* A function stays the same one when an edit moves it down its file. */
	bool has_first_line = !frame->module && !tables->is_comparison;
	uint32_t name = add_text(tables, frame->name);
	uint32_t file = add_text(tables, frame->file);
	uint32_t function[] = { frame->kind, name,
				frame->module ? add_text(tables, frame->module->path) : file,
				has_first_line ? frame->start_line : 0 };
	uint32_t site[] = { add_bytes(tables, &tables->functions, function, sizeof(function)), file,
			    frame->line };

	return add_bytes(tables, &tables->sites, site, sizeof(site));
}

static uint32_t add_call(struct tables *tables, uint32_t caller, uint32_t site)
{
	uint32_t call[] = { caller, site };

	return add_bytes(tables, &tables->calls, call, sizeof(call)) + 1;
}

static uint32_t add_stack(struct tables *tables, uint32_t stack)
{
	const struct frame no_frames = frame_named(FRAME_MARKER, "[no frames]");
	size_t depth;
	const uint32_t *locations = profile_stack(tables->profile, stack, &depth);
	uint32_t call = 0;

	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(&tables->frames, locations[depth], &count);

		for (size_t i = 0; i < count; i++)
			call = add_call(tables, call, tables->frame_sites.items[first + i]);
	}
	return call ?: add_call(tables, 0, add_site(tables, &no_frames));
}

static bool fill(struct tables *tables)
{
	vector_for_each(frame, &tables->frames.all) {
		if (!vector_push(&tables->frame_sites, add_site(tables, frame)))
			return false;
	}
	table_for_each(struct profile_sample, sample, &tables->profile->samples) {
		if (!vector_push(&tables->sample_calls, add_stack(tables, sample->stack)))
			return false;
	}
	return !tables->is_out_of_memory;
}

/* Without a "<", no name can end the element that holds the JSON. */
static ssize_t write_escaped(void *stream, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '"' || bytes[i] == '\\' || bytes[i] == '<')
			fprintf(stream, "\\u%04x", bytes[i]);
		else
			fputc(bytes[i], stream);
	}
	return (ssize_t)size;
}

struct printer {
	const struct profile *profile;
	FILE *stream;
	FILE *escaped; /* leads into `stream` */
};

static const char *comma(size_t position)
{
	return position ? "," : "";
}

static void print_text(const struct printer *printer, const char *before, const char *text)
{
	fprintf(printer->stream, "%s\"", before);
	text_print(printer->escaped, text);
	fflush(printer->escaped);
	fputc('"', printer->stream);
}

static void print_string(const struct printer *printer, const char *before, uint64_t number)
{
	print_text(printer, before, profile_string(printer->profile, (uint32_t)number));
}

static void print_rows(FILE *stream, const char *name, const struct pool *pool)
{
	fprintf(stream, ",\n\"%s\":[", name);
	for (uint32_t number = 0; number < pool_count(pool); number++) {
		const uint32_t *row = pool_bytes(pool, number);

		for (size_t i = 0; i < pool_size(pool, number) / sizeof(*row); i++)
			fprintf(stream, "%s%" PRIu32, comma(number + i), row[i]);
	}
	fputc(']', stream);
}

static void print_header(const struct printer *printer, bool by_share)
{
	const struct profile *profile = printer->profile;
	FILE *stream = printer->stream;

	fprintf(stream,
		"\"start\":%" PRId64 ",\"duration\":%" PRId64
		",\"byShare\":%s,\"defaultType\":%zu,\"types\":[",
		profile->time_ns, profile->duration_ns, by_share ? "true" : "false",
		profile_default_type(profile));
	for (size_t i = 0; i < profile->sample_types.count; i++) {
		fputs(comma(i), stream);
		print_string(printer, "{\"name\":", profile->sample_types.items[i].type);
		print_string(printer, ",\"unit\":", profile->sample_types.items[i].unit);
		fputc('}', stream);
	}
	fputs("],\"comments\":[", stream);
	for (size_t i = 0; i < profile->comments.count; i++)
		print_string(printer, comma(i), profile->comments.items[i]);
	fputc(']', stream);
}

static void print_label_sets(const struct printer *printer)
{
	FILE *stream = printer->stream;

	fputs(",\n\"labelSets\":[", stream);
	for (uint32_t set = 0; set < pool_count(&printer->profile->label_sets); set++) {
		size_t count;
		const struct profile_label *labels =
			profile_labels(printer->profile, set + 1, &count);

		fprintf(stream, "%s[", comma(set));
		for (size_t i = 0; i < count; i++) {
			print_string(printer, i ? ",[" : "[", labels[i].key);
			if (labels[i].text)
				print_string(printer, ",", labels[i].text);
			else
				fprintf(stream, ",%" PRId64, labels[i].number);
			fputc(']', stream);
		}
		fputc(']', stream);
	}
	fputc(']', stream);
}

/* A row is a call, a set of labels, and a value for each type. */
static void print_samples(FILE *stream, const struct tables *tables)
{
	size_t position = 0;

	fputs(",\n\"samples\":[", stream);
	table_for_each(struct profile_sample, sample, &tables->profile->samples) {
		fprintf(stream, "%s%" PRIu32 ",%" PRIu32, comma(position),
			tables->sample_calls.items[position], sample->labels - 1);
		for (size_t i = 0; i < tables->profile->sample_types.count; i++)
			fprintf(stream, ",%" PRId64, sample->values[i]);
		position++;
	}
	fputc(']', stream);
}

static struct error *print_page(const struct tables *tables, bool by_share, FILE *stream)
{
	const char *start = (const char *)page;
	const char *slot = strstr(start, PROFILE_SLOT);
	const struct printer printer = {
		.profile = tables->profile,
		.stream = stream,
		.escaped =
			fopencookie(stream, "w", (cookie_io_functions_t){ .write = write_escaped }),
	};

	if (!printer.escaped)
		return error_oom();
	fprintf(stream, "%.*s{", (int)(slot - start), start);
	print_header(&printer, by_share);
	fputs(",\n\"texts\":[", stream);
	for (uint32_t i = 0; i < pool_count(&tables->texts); i++)
		print_text(&printer, comma(i), pool_bytes(&tables->texts, i));
	fputc(']', stream);
	print_rows(stream, "functions", &tables->functions);
	print_rows(stream, "sites", &tables->sites);
	print_rows(stream, "calls", &tables->calls);
	print_label_sets(&printer);
	print_samples(stream, tables);
	fprintf(stream, "}%s", slot + strlen(PROFILE_SLOT));
	fclose(printer.escaped);
	return NULL;
}

struct error *html_write(const struct profile *profile, const struct format_options *options,
			 FILE *stream)
{
	struct tables tables = { .profile = profile,
				 .is_comparison = profile_is_comparison(profile) };

	TRY(profile_frames_init(&tables.frames, profile));

	struct error *error =
		fill(&tables) ? print_page(&tables, options->by_share, stream) : error_oom();
	profile_frames_clear(&tables.frames);
	pool_clear(&tables.texts);
	pool_clear(&tables.functions);
	pool_clear(&tables.sites);
	pool_clear(&tables.calls);
	vector_free(&tables.frame_sites);
	vector_free(&tables.sample_calls);
	return error;
}
