#include "format/traceback.h"

#include <inttypes.h>

#include "format/style.h"

#define REPEATS_SHOWN 3 /* as in Python */
#define LONGEST_CYCLE 32

static const char *module_name(const struct frame *frame)
{
	return frame->module ? base_name(frame->module->path) : "";
}

static void print_python(FILE *stream, const struct frame *frame, bool color)
{
	fputs("File \"", stream);
	text_print(stream, frame->file);
	fprintf(stream, "\", line %" PRIu32 ", in ", frame->line);
	style_print(stream, color, style_of_kind(frame->kind), frame->short_name);
}

static void print_details(FILE *stream, const struct frame *frame, bool color)
{
	/* An unnamed frame has its library in its name. */
	const char *details[] = { frame->is_unnamed ? "" : module_name(frame), frame->file,
				  frame->is_inlined ? "inlined" : "" };
	bool is_open = false;

	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		if (!*details[i])
			continue;
		if (!is_open)
			style_set(stream, color, STYLE_FAINT);
		fputs(is_open ? ", " : " (", stream);
		is_open = true;
		text_print(stream, details[i]);
		if (details[i] == frame->file && frame->line)
			fprintf(stream, ":%" PRIu32, frame->line);
	}
	if (is_open) {
		fputc(')', stream);
		style_set(stream, color, STYLE_PLAIN);
	}
}

static void print_frame(FILE *stream, const struct frame *frame, bool color)
{
	fputs("  ", stream);
	if (frame->kind == FRAME_PYTHON) {
		print_python(stream, frame, color);
	} else if (frame->kind == FRAME_MARKER) {
		style_print(stream, color, style_of_kind(frame->kind), frame->name);
	} else {
		fputs(frame->kind == FRAME_KERNEL ? "kernel  " : "native  ", stream);
		style_print(stream, color, style_of_kind(frame->kind), frame->name);
		print_details(stream, frame, color);
	}
	fputc('\n', stream);
}

static bool look_alike(const struct frame *left, const struct frame *right)
{
	return left->kind == right->kind && left->line == right->line &&
	       left->is_inlined == right->is_inlined &&
	       equals(left->short_name, right->short_name) && equals(left->file, right->file) &&
	       equals(module_name(left), module_name(right));
}

/* How many times in a row the first `length` frames occur. */
static size_t count_rounds(const struct frame *frames, size_t count, size_t length)
{
	size_t end = length;

	while (end < count && look_alike(&frames[end], &frames[end - length]))
		end++;
	return end / length;
}

/* The length of the shortest group at the start that repeats enough to be folded, or 0. */
static size_t find_cycle(const struct frame *frames, size_t count, size_t longest)
{
	for (size_t length = 1; length <= longest; length++) {
		if (count_rounds(frames, count, length) > REPEATS_SHOWN)
			return length;
	}
	return 0;
}

/* Returns how many frames it has dealt with. */
static size_t print_cycle(FILE *stream, const struct frame *frames, size_t count, size_t length,
			  bool color)
{
	size_t rounds = count_rounds(frames, count, length);
	size_t shown = length == 1 ? REPEATS_SHOWN : 1;

	for (size_t i = 0; i < shown * length; i++)
		print_frame(stream, &frames[i], color);
	if (length == 1)
		fputs("  [Previous line", stream);
	else
		fprintf(stream, "  [Previous %zu lines", length);
	fprintf(stream, " repeated %zu more time%s]\n", rounds - shown,
		rounds - shown == 1 ? "" : "s");
	return rounds * length;
}

void traceback_print(FILE *stream, const struct frame *frames, size_t count,
		     const struct traceback_options *options)
{
	size_t longest = options->fold_cycles ? LONGEST_CYCLE : 1;

	for (size_t i = 0; i < count;) {
		size_t length = find_cycle(frames + i, count - i, longest);

		if (length)
			i += print_cycle(stream, frames + i, count - i, length, options->color);
		else
			print_frame(stream, &frames[i++], options->color);
	}
}
