#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "format/folded/distinct_stacks.h"
#include "format/folded/spellings.h"
#include "format/writers.h"
#include "profile/units.h"

#define PIECE_SIZE 256

/* Where a space begins a final number, which flamegraph.pl would take for a count. */
static const char *space_before_number(const char *name)
{
	const char *space = strrchr(name, ' ');

	if (!space || !isdigit((unsigned char)space[1]))
		return NULL;
	return space[1 + strspn(space + 1, "0123456789.")] ? NULL : space;
}

/* `text` is valid UTF-8, so it can be cut into pieces before any byte that starts a character. */
static void print_part(FILE *stream, const char *text, const char *misread_space)
{
	while (*text) {
		char piece[PIECE_SIZE];
		size_t length = strnlen(text, sizeof(piece) - 1);

		while (length > 1 && (text[length] & 0xc0) == 0x80)
			length--;
		for (size_t i = 0; i < length; i++, text++)
			piece[i] = (char)(*text == ';' ? ':' : text == misread_space ? '_' : *text);
		piece[length] = '\0';
		text_print(stream, piece);
	}
}

static void spell_frame(FILE *stream, const struct frame *frame)
{
	bool has_source = *frame->file && (frame_is_managed(frame) || frame->line);
	const char *place = has_source ? frame->file : "";

	if (!has_source && frame->module && !frame->is_unnamed)
		place = base_name(frame->module->path);

	bool ends_with_name = !*place && frame->kind != FRAME_KERNEL &&
			      !kind_needs_stating(frame->kind, frame->name, "", 0);
	/* Perfetto skips a line that starts with #. */
	if (frame->name[0] == '#')
		fputc('_', stream);
	print_part(stream, frame->name, ends_with_name ? space_before_number(frame->name) : NULL);
	if (frame->kind == FRAME_KERNEL) {
		fputs("_[k]", stream);
	} else if (*place) {
		fputs(" (", stream);
		print_part(stream, place, NULL);
		if (has_source && frame->line)
			fprintf(stream, ":%" PRIu32, frame->line);
		fputc(')', stream);
	}
	if (kind_needs_stating(frame->kind, frame->name, frame->file, frame->line))
		fprintf(stream, "_[%s]", frame_kind_name(frame->kind));
}

/* The byte of a stack's text that `rest`, in its frame at `depth`, points to. */
static int byte_at(const struct distinct_stack *stack, size_t depth, const char *rest)
{
	if (*rest)
		return (unsigned char)*rest;
	return depth + 1 < stack->depth ? ';' : '\0';
}

/* Orders stacks as their texts would be ordered, without building those. */
static int compare_stacks(const void *left_stack, const void *right_stack, void *spellings)
{
	const struct distinct_stack *left = left_stack;
	const struct distinct_stack *right = right_stack;
	size_t depth = distinct_stacks_shared_depth(left, right);

	if (depth == left->depth || depth == right->depth)
		return (left->depth > right->depth) - (left->depth < right->depth);

	const char *left_text = pool_bytes(spellings, left->frames[depth]);
	const char *right_text = pool_bytes(spellings, right->frames[depth]);
	while (*left_text && *left_text == *right_text) {
		left_text++;
		right_text++;
	}
	return byte_at(left, depth, left_text) - byte_at(right, depth, right_text);
}

static void print_count(FILE *stream, weight_t count, const char *unit)
{
	char text[MAX_COUNT_TEXT];

	fprintf(stream, " %s",
		unit_spell_count(text, (int64_t)MAX(MIN(count, INT64_MAX), INT64_MIN), unit));
}

struct error *folded_write(const struct profile *profile, const struct format_options *options,
			   FILE *stream)
{
	size_t type = profile_count_type(profile);
	const char *unit = profile_string(profile, profile->sample_types.items[type].unit);
	struct distinct_stacks distinct;

	TRY(distinct_stacks_init(&distinct, profile, type, spell_frame));
	if (distinct.stacks.count)
		qsort_r(distinct.stacks.items, distinct.stacks.count,
			sizeof(*distinct.stacks.items), compare_stacks, &distinct.spellings);
	vector_for_each(stack, &distinct.stacks) {
		for (size_t i = 0; i < stack->depth; i++) {
			size_t depth = options->layout.reverse ? stack->depth - 1 - i : i;

			if (i)
				fputc(';', stream);
			fputs(pool_bytes(&distinct.spellings, stack->frames[depth]), stream);
		}
		if (distinct.is_comparison)
			print_count(stream, stack->base, unit);
		print_count(stream, stack->base + stack->weight, unit);
		fputc('\n', stream);
	}
	distinct_stacks_clear(&distinct);
	return NULL;
}
