/* The html format: the page that is built from html/, with the profile inside it as JSON.
 * html/profile.js reads that JSON. */

#include <inttypes.h>

#include "base/embedded.h"
#include "base/text.h"
#include "format/html/page_tables.h"
#include "format/writers.h"
#include "profile/groups.h"
#include "profile/labels.h"

#define PROFILE_SLOT "@PROFILE@"

static const unsigned char page[] = {
#include "html_page.inc"
};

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

static const char *spell_bool(bool value)
{
	return value ? "true" : "false";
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
		profile->time_ns, profile->duration_ns, spell_bool(by_share),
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

/* A container and a pod go by their names, which then need no menus of their own. */
static void print_label_set(const struct printer *printer, uint32_t set)
{
	const struct profile *profile = printer->profile;
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);
	char room[MAX_GROUP_TITLE];
	size_t position = 0;

	for (const struct profile_label *label = labels; label < labels + count; label++) {
		const char *key = profile_string(profile, (uint32_t)label->key);

		if (label_is_a_title(profile, set, key))
			continue;
		print_text(printer, position++ ? ",[" : "[", key);
		if (label->text)
			print_text(printer, ",", label_title(profile, set, key, room));
		else
			fprintf(printer->stream, ",%" PRId64, label->number);
		fputc(']', printer->stream);
	}
}

static void print_label_sets(const struct printer *printer)
{
	FILE *stream = printer->stream;

	fputs(",\n\"labelSets\":[", stream);
	for (uint32_t set = 0; set < pool_count(&printer->profile->label_sets); set++) {
		fprintf(stream, "%s[", comma(set));
		print_label_set(printer, set + 1);
		fputc(']', stream);
	}
	fputc(']', stream);
}

/* A row is a stack, a set of labels, and a value for each type. */
static void print_samples(FILE *stream, const struct page_tables *tables)
{
	size_t position = 0;

	fputs(",\n\"samples\":[", stream);
	table_for_each(struct profile_sample, sample, &tables->profile->samples) {
		fprintf(stream, "%s%" PRIu32 ",%" PRIu32, comma(position),
			tables->stack_rows[sample->stack], sample->labels - 1);
		for (size_t i = 0; i < tables->profile->sample_types.count; i++)
			fprintf(stream, ",%" PRId64, sample->values[i]);
		position++;
	}
	fputc(']', stream);
}

static void print_tables(const struct printer *printer, const struct page_tables *tables)
{
	FILE *stream = printer->stream;

	print_text(printer, ",\"languages\":", managed_kinds_title(tables->frames.kinds));
	fprintf(stream, ",\"opensOnOwn\":%s,\"isLatency\":%s,\"hasSource\":%s,\n\"texts\":[",
		spell_bool(tables->opens_on_own), spell_bool(tables->is_latency),
		spell_bool(tables->options->source_line != NULL));
	for (uint32_t i = 0; i < pool_count(&tables->texts); i++)
		print_text(printer, comma(i), pool_bytes(&tables->texts, i));
	fputc(']', stream);
	print_rows(stream, "cells", &tables->cells);
	print_rows(stream, "functions", &tables->functions);
	print_rows(stream, "sites", &tables->sites);
	print_rows(stream, "sources", &tables->sources);
	print_rows(stream, "calls", &tables->calls);
	print_rows(stream, "views", &tables->views);
	print_rows(stream, "parked", &tables->parked);
}

static struct error *print_page(const struct page_tables *tables, FILE *stream)
{
	size_t size;
	AUTO_FREE char *start = embedded_unpack(page, sizeof(page), &size);

	if (!start)
		return error_oom();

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
	print_header(&printer, tables->options->by_share);
	print_tables(&printer, tables);
	print_label_sets(&printer);
	print_samples(stream, tables);
	fprintf(stream, "}%s", slot + strlen(PROFILE_SLOT));
	fclose(printer.escaped);
	return NULL;
}

struct error *html_write(const struct profile *profile, const struct format_options *options,
			 FILE *stream)
{
	struct page_tables tables;
	struct error *error =
		page_tables_init(&tables, profile, options) ?: print_page(&tables, stream);

	page_tables_clear(&tables);
	return error;
}
