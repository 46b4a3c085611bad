#include "python/frames/line_table.h"

#define CODE_UNIT_BYTES 2

static const struct python_location nowhere;

static struct python_location location_at(int64_t line, int64_t column)
{
	if (line <= 0 || line > INT32_MAX)
		return nowhere;
	return (struct python_location){ (uint32_t)line,
					 column > 0 && column <= INT32_MAX ? (uint32_t)column : 0 };
}

/* A reader of one format takes an entry from `cursor`, moves the line and the end of `mark` on by
 * it, and gives the location of the code that it covers. */
typedef struct python_location entry_reader(struct cursor *cursor, struct python_line_mark *mark);

/* Up to 3.9: pairs of steps, in address and in line, from one line's start to the next. */
static struct python_location read_line_start(struct cursor *cursor, struct python_line_mark *mark,
					      bool steps_are_signed)
{
	struct python_location covered = location_at(mark->line, 0);

	mark->end += cursor_byte(cursor);

	uint8_t step = cursor_byte(cursor);
	mark->line += steps_are_signed ? (int8_t)step : step;
	return covered;
}

static struct python_location read_2_7(struct cursor *cursor, struct python_line_mark *mark)
{
	return read_line_start(cursor, mark, false);
}

static struct python_location read_3_6(struct cursor *cursor, struct python_line_mark *mark)
{
	return read_line_start(cursor, mark, true);
}

/* 3.10: pairs of a range's length and the step to its line. */
static struct python_location read_3_10(struct cursor *cursor, struct python_line_mark *mark)
{
	mark->end += cursor_byte(cursor);

	int8_t step = (int8_t)cursor_byte(cursor);
	if (step == INT8_MIN)
		return nowhere;
	mark->line += step;
	return location_at(mark->line, 0);
}

static int64_t read_varint(struct cursor *cursor)
{
	int64_t value = 0;

	for (int shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_byte(cursor);

		value |= (int64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			return value;
	}
	cursor->failed = true;
	return 0;
}

static int64_t read_signed_varint(struct cursor *cursor)
{
	int64_t value = read_varint(cursor);

	return value & 1 ? -(value >> 1) : value >> 1;
}

/* The kinds below these have the same line as the entry before, and a column in one byte. */
enum entry_kind {
	KIND_NEAR_LINE = 10, /* and the next two: that many lines on */
	KIND_NO_COLUMN = 13,
	KIND_LONG = 14,
	KIND_NO_LOCATION = 15,
};

bool python_read_extent(struct cursor *cursor, struct python_extent *extent)
{
	uint8_t head = cursor_byte(cursor);
	int kind = head >> 3 & 15;

	cursor->failed |= !(head & 0x80);
	extent->code_bytes = ((head & 7) + 1) * CODE_UNIT_BYTES;
	extent->column = extent->end_column = -1;
	if (kind < KIND_NEAR_LINE) {
		uint8_t columns = cursor_byte(cursor);

		extent->column = 8 * kind + (columns >> 4 & 7);
		extent->end_column = extent->column + (columns & 15);
	} else if (kind < KIND_NO_COLUMN) {
		extent->line += kind - KIND_NEAR_LINE;
		extent->column = cursor_byte(cursor);
		extent->end_column = cursor_byte(cursor);
	} else if (kind != KIND_NO_LOCATION) {
		extent->line += read_signed_varint(cursor);
	}
	extent->last_line = extent->line;
	if (kind == KIND_LONG) {
		extent->last_line += read_varint(cursor);
		extent->column = read_varint(cursor) - 1;
		extent->end_column = read_varint(cursor) - 1;
	}
	return kind != KIND_NO_LOCATION && !cursor->failed;
}

/* From 3.11: entries of varying length, each for up to eight code units. */
static struct python_location read_3_11(struct cursor *cursor, struct python_line_mark *mark)
{
	struct python_extent extent = { .line = mark->line };
	bool has_place = python_read_extent(cursor, &extent);

	mark->line = extent.line;
	mark->end += extent.code_bytes;
	return has_place ? location_at(extent.line, extent.column + 1) : nowhere;
}

static entry_reader *reader_of(const struct python_version *version)
{
	if (python_is_at_least(version, 3, 11))
		return read_3_11;
	if (python_is_at_least(version, 3, 10))
		return read_3_10;
	return version->major >= 3 ? read_3_6 : read_2_7;
}

struct python_location python_locate_marked(const struct python_version *version,
					    const struct python_line_table *table,
					    struct python_line_mark *marks, int32_t position)
{
	struct python_line_mark mark = { .line = table->first_line };
	size_t mark_count = marks ? python_line_mark_count(table->size) : 0;
	size_t next = 0;

	if (position < 0)
		return location_at(table->first_line, 0);
	while (next < mark_count && marks[next].offset && marks[next].end <= position)
		mark = marks[next++];

	entry_reader *read = reader_of(version);
	struct cursor cursor = cursor_over(table->bytes, table->size);
	cursor.position = mark.offset;
	while (cursor_has_more(&cursor)) {
		struct python_location location = read(&cursor, &mark);

		if (cursor.failed)
			return nowhere;
		if (position < mark.end)
			return location;
		mark.offset = cursor.position;
		if (next < mark_count && mark.offset >= (next + 1) * PYTHON_LINE_MARK_SPACING)
			marks[next++] = mark;
	}
	/* Up to 3.9 the last line has no entry of its own. */
	return table->is_cut || python_is_at_least(version, 3, 10) ? nowhere
								   : location_at(mark.line, 0);
}

struct python_location python_locate(const struct python_version *version,
				     const struct python_line_table *table, int32_t position)
{
	return python_locate_marked(version, table, NULL, position);
}
