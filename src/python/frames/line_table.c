#include "python/frames/line_table.h"

#include "base/cursor.h"

#define CODE_UNIT_BYTES 2

static const struct python_location nowhere;

static struct python_location location_at(int64_t line, int64_t column)
{
	if (line <= 0 || line > INT32_MAX)
		return nowhere;
	return (struct python_location){ (uint32_t)line,
					 column > 0 && column <= INT32_MAX ? (uint32_t)column : 0 };
}

/* Up to 3.9: pairs of steps, in address and in line, from one line's start to the next. */
static struct python_location search_line_starts(const struct python_line_table *table,
						 int32_t position, bool steps_are_signed)
{
	int64_t line = table->first_line;
	int64_t address = 0;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		uint8_t step = table->bytes[i + 1];

		address += table->bytes[i];
		if (address > position)
			return location_at(line, 0);
		line += steps_are_signed ? (int8_t)step : step;
	}
	return table->is_cut ? nowhere : location_at(line, 0);
}

/* 3.10: pairs of a range's length and the step to its line. */
static struct python_location search_line_ranges(const struct python_line_table *table,
						 int32_t position)
{
	int64_t line = table->first_line;
	int64_t end = 0;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		int8_t step = (int8_t)table->bytes[i + 1];
		bool has_line = step != INT8_MIN;

		line += has_line ? step : 0;
		end += table->bytes[i];
		if (position < end)
			return has_line ? location_at(line, 0) : nowhere;
	}
	return nowhere;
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

/* Moves `line` on, and gives the entry's column. */
static int64_t read_entry(struct cursor *cursor, int kind, int64_t *line)
{
	int64_t column = 0;

	if (kind < KIND_NEAR_LINE) {
		column = 1 + 8 * kind + (cursor_byte(cursor) >> 4 & 7);
	} else if (kind < KIND_NO_COLUMN) {
		*line += kind - KIND_NEAR_LINE;
		column = 1 + cursor_byte(cursor);
		cursor_byte(cursor); /* the last column */
	} else if (kind == KIND_NO_COLUMN) {
		*line += read_signed_varint(cursor);
	} else if (kind == KIND_LONG) {
		*line += read_signed_varint(cursor);
		read_varint(cursor); /* the last line */
		column = read_varint(cursor);
		read_varint(cursor); /* the last column */
	}
	return column;
}

/* From 3.11: entries of varying length, each for up to eight code units. */
static struct python_location search_locations(const struct python_line_table *table,
					       int32_t position)
{
	struct cursor cursor = cursor_over(table->bytes, table->size);
	int64_t line = table->first_line;
	int64_t end = 0;

	while (cursor_has_more(&cursor)) {
		uint8_t head = cursor_byte(&cursor);
		int kind = head >> 3 & 15;
		int64_t column = read_entry(&cursor, kind, &line);

		if (!(head & 0x80) || cursor.failed)
			break;
		end += (int64_t)((head & 7) + 1) * CODE_UNIT_BYTES;
		if (position < end)
			return kind == KIND_NO_LOCATION ? nowhere : location_at(line, column);
	}
	return nowhere;
}

struct python_location python_locate(const struct python_version *version,
				     const struct python_line_table *table, int32_t position)
{
	if (position < 0)
		return location_at(table->first_line, 0);
	if (python_is_at_least(version, 3, 11))
		return search_locations(table, position);
	if (python_is_at_least(version, 3, 10))
		return search_line_ranges(table, position);
	return search_line_starts(table, position, version->major >= 3);
}
