#include "format/report/parts.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "format/style.h"
#include "profile/units.h"

#define WIDEST_NAME_COLUMN 40
#define KIBI 1024

const char *report_time(char text[MAX_AMOUNT_TEXT], double ns)
{
	if (fabs(ns) >= NS_PER_SECOND)
		snprintf(text, MAX_AMOUNT_TEXT, "%.2f s", ns / NS_PER_SECOND);
	else
		snprintf(text, MAX_AMOUNT_TEXT, "%.*f ms",
			 fabs(ns) >= 10 * NS_PER_MS || ns == 0 ? 0 : 1 + (fabs(ns) < NS_PER_MS),
			 ns / NS_PER_MS);
	return text;
}

static const char *spell_size(char text[MAX_AMOUNT_TEXT], double size)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	for (; fabs(size) >= KIBI && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= KIBI;
	snprintf(text, MAX_AMOUNT_TEXT, "%.*f %s", unit ? 1 : 0, size, units[unit]);
	return text;
}

const char *report_amount(const struct report *report, char text[MAX_AMOUNT_TEXT], weight_t weight)
{
	if (equals(report->unit, "nanoseconds"))
		return report_time(text, (double)weight);
	if (equals(report->unit, "bytes"))
		return spell_size(text, (double)weight);
	if (unit_parts_of_one(report->unit) > 1 && weight == (int64_t)weight)
		return unit_spell_count(text, (int64_t)weight, report->unit);
	snprintf(text, MAX_AMOUNT_TEXT, "%.0f",
		 (double)weight / (double)unit_parts_of_one(report->unit));
	return text;
}

void report_print_amount(const struct report *report, weight_t weight)
{
	char text[MAX_AMOUNT_TEXT];

	fputs(report_amount(report, text, weight), report->stream);
	if (strchr(text, ' '))
		return;
	fputc(' ', report->stream);
	text_print(report->stream,
		   unit_size_in("count", report->unit) ? report->type : report->unit);
}

bool report_is_of_cpu_time(const struct report *report)
{
	return equals(report->type, "cpu") && equals(report->unit, "nanoseconds");
}

const char *report_title(const struct report *report)
{
	static const char *const titles[][2] = {
		{ "cpu", "CPU time" },
		{ "wall", "Wall time" },
		{ "off_cpu", "Time off the CPU" },
		{ "gil_held", "Time holding the GIL" },
		{ "gil_waited", "Time that others waited for the GIL" },
		{ "samples", "Total" },
		{ "time", "Time" },
	};
	const char *title = report->type;

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++) {
		if (equals(report->type, titles[i][0]))
			title = titles[i][1];
	}
	return title;
}

void report_print_title(const struct report *report)
{
	style_print(report->stream, report->color, STYLE_BOLD, report_title(report));
	fputs(": ", report->stream);
}

void report_print_comments(const struct report *report)
{
	vector_for_each(comment, &report->profile->comments) {
		text_print(report->stream, profile_string(report->profile, *comment));
		fputc('\n', report->stream);
	}
}

void report_print_heading(const struct report *report, const char *heading)
{
	fputc('\n', report->stream);
	style_print(report->stream, report->color, STYLE_BOLD, heading);
	fputc('\n', report->stream);
}

/* Counts characters, which for all but wide and escaped ones are columns. */
static int width_of(const char *name)
{
	int width = 0;

	for (; *name && width <= WIDEST_NAME_COLUMN; name++)
		width += (*name & 0xc0) != 0x80;
	return width;
}

int report_print_name_titles(const struct report *report, const struct hot_function *functions,
			     size_t count)
{
	int name_width = width_of("Function");

	for (size_t i = 0; i < count; i++) {
		int width = width_of(functions[i].frame->name);

		if (width <= WIDEST_NAME_COLUMN)
			name_width = MAX(name_width, width);
	}
	fprintf(report->stream, "  Kind    %-*s  Where\n", name_width, "Function");
	return name_width;
}

void report_print_name(const struct report *report, const struct frame *frame, int name_width)
{
	struct function_home home = function_home(frame);
	const char *place = frame->module ? base_name(home.path) : home.path;
	FILE *stream = report->stream;

	fprintf(stream, "  %-6s  ",
		frame->kind == FRAME_MARKER ? "" : frame_kind_name(frame->kind));
	style_print(stream, report->color, style_of_kind(frame->kind), frame->name);
	/* An unnamed frame has its library in its name. */
	if (*place && !frame->is_unnamed) {
		fprintf(stream, "%*s", MAX(name_width - width_of(frame->name), 0) + 2, "");
		text_print(stream, place);
		if (home.line)
			fprintf(stream, ":%" PRIu32, home.line);
	}
	fputc('\n', stream);
}

bool report_needs_python_table(const struct report *report)
{
	const struct distinct_stacks *distinct = &report->distinct;

	vector_for_each(stack, &distinct->stacks) {
		if (!frame_is_managed(&distinct->examples.items[stack->frames[stack->depth - 1]]))
			return true;
	}
	return false;
}
