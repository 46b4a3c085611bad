#include "native/symbols/line_files.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

#include "native/leb128.h"

#define MAX_PATHS (1 << 18)

static const char *take_string(struct cursor *cursor)
{
	size_t limit = cursor_has_more(cursor) ? MIN(cursor->size - cursor->position, PATH_MAX) : 0;
	size_t length = limit ? strnlen((const char *)cursor->bytes + cursor->position, limit) : 0;

	cursor->failed |= length == limit;
	return (const char *)cursor_take(cursor, length + 1);
}

static const char *string_at(struct cursor section, uint64_t offset)
{
	cursor_take(&section, offset);
	return take_string(&section);
}

static bool add_path(line_paths *paths, struct line_path path)
{
	return paths->count < MAX_PATHS && vector_push(paths, path);
}

/* Before DWARF 5, each list ends with an empty name, and leaves out its entry 0. */
static bool read_old_lists(struct line_files *files, struct cursor *header)
{
	struct line_path path = { 0 };

	if (!add_path(&files->files, path) ||
	    !add_path(&files->directories, (struct line_path){ .name = files->unit_directory }))
		return false;
	while ((path.name = take_string(header)) && *path.name) {
		if (!add_path(&files->directories, path))
			return false;
	}
	while ((path.name = take_string(header)) && *path.name) {
		path.directory = cursor_uleb128(header);
		cursor_uleb128(header); /* the time */
		cursor_uleb128(header); /* the size */
		if (!add_path(&files->files, path))
			return false;
	}
	return !header->failed;
}

struct field {
	const char *text;
	uint64_t number;
};

static struct field read_field(struct cursor *header, const struct line_format *format,
			       uint64_t form)
{
	struct field field = { 0 };

	switch (form) {
	case DW_FORM_string:
		field.text = take_string(header);
		break;
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		field.text = string_at(form == DW_FORM_strp ? format->sections->strings
							    : format->sections->line_strings,
				       cursor_unsigned(header, format->offset_bytes));
		break;
	case DW_FORM_udata:
		field.number = cursor_uleb128(header);
		break;
	case DW_FORM_data1:
		field.number = cursor_unsigned(header, 1);
		break;
	case DW_FORM_data2:
		field.number = cursor_unsigned(header, 2);
		break;
	case DW_FORM_data4:
		cursor_take(header, 4);
		break;
	case DW_FORM_data8:
		cursor_take(header, 8);
		break;
	case DW_FORM_data16:
		cursor_take(header, 16);
		break;
	case DW_FORM_block:
		cursor_take(header, cursor_uleb128(header));
		break;
	default:
		header->failed = true;
	}
	return field;
}

/* From DWARF 5, a list begins with the meaning and the form of each field of its entries. */
static bool read_list(line_paths *paths, struct cursor *header, const struct line_format *format)
{
	uint8_t field_count = cursor_byte(header);
	const struct cursor first_field = *header;

	for (int i = 0; i < 2 * field_count; i++)
		cursor_uleb128(header);
	for (uint64_t left = cursor_uleb128(header); left > 0 && !header->failed; left--) {
		struct cursor fields = first_field;
		struct line_path path = { 0 };

		for (int i = 0; i < field_count; i++) {
			uint64_t meaning = cursor_uleb128(&fields);
			struct field field = read_field(header, format, cursor_uleb128(&fields));

			if (meaning == DW_LNCT_path)
				path.name = field.text;
			else if (meaning == DW_LNCT_directory_index)
				path.directory = field.number;
		}
		if (field_count == 0 || !add_path(paths, path))
			return false;
	}
	return !header->failed;
}

bool line_files_read(struct line_files *files, struct cursor *header,
		     const struct line_format *format, const char *unit_directory)
{
	files->unit_directory = unit_directory;
	if (format->version < 5)
		return read_old_lists(files, header);
	return read_list(&files->directories, header, format) &&
	       read_list(&files->files, header, format);
}

void line_files_clear(struct line_files *files)
{
	vector_free(&files->directories);
	vector_free(&files->files);
}

static void put_under(char path[PATH_MAX], const char *directory)
{
	char joined[PATH_MAX];

	if (path[0] != '/' && directory && *directory &&
	    snprintf(joined, sizeof(joined), "%.*s/%s", PATH_MAX, directory, path) < PATH_MAX)
		memcpy(path, joined, strlen(joined) + 1);
}

const char *line_files_path(const struct line_files *files, uint64_t number, struct pool *strings)
{
	const struct line_path *file =
		number < files->files.count ? &files->files.items[number] : NULL;
	char path[PATH_MAX];

	if (!file || !file->name || file->directory >= files->directories.count)
		return NULL;
	snprintf(path, sizeof(path), "%s", file->name);
	put_under(path, files->directories.items[file->directory].name);
	/* A relative one is what a reproducible build left of it, and would only lengthen paths. */
	if (files->unit_directory && files->unit_directory[0] == '/')
		put_under(path, files->unit_directory);
	for (char *dot; (dot = strstr(path, "/./"));)
		memmove(dot, dot + 2, strlen(dot + 2) + 1);
	return pool_string(strings, path);
}
