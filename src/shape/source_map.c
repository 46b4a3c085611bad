#include "shape/source_map.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/lines.h"

#define ARROW "->"
#define DIGITS "0123456789"
#define ENTRY_CURE "write FILE:LINE -> FILE:LINE FUNCTION, as in gen.py:12 -> page.html:3 header"

struct entry {
	uint32_t first;
	uint32_t last;
	uint32_t line;
	const char *file;
	const char *function; /* empty to keep the frame's own */
	const char *map_path;
	size_t map_line;
};

struct generated_file {
	VECTOR(struct entry) entries; /* in order, and apart, once a map is loaded */
};

struct loader {
	struct source_map *map;
	const char *path;
};

static struct error *parse_line_number(char *text, uint32_t *line)
{
	text = lines_unquote(text);

	unsigned long number = strtoul(text, NULL, 10);
	if (text[strspn(text, DIGITS)] || !number || number > UINT32_MAX)
		return error_new(EINVAL, ENTRY_CURE, "'%.80s' is not a line number", text);
	*line = (uint32_t)number;
	return NULL;
}

static struct error *lacks_place(const char *side)
{
	return error_new(EINVAL, ENTRY_CURE, "there is no FILE:LINE %s the arrow", side);
}

/* FILE:LINE or FILE:FIRST-LAST. */
static struct error *parse_generated(char *text, const char **file, struct entry *entry)
{
	text = lines_unquote(text);

	char *colon = strrchr(text, ':');
	if (!colon)
		return lacks_place("before");

	char *dash = strchr(colon, '-');
	*colon = '\0';
	if (dash)
		*dash = '\0';
	TRY(parse_line_number(colon + 1, &entry->first));
	TRY(parse_line_number((dash ?: colon) + 1, &entry->last));
	if (entry->last < entry->first)
		return error_new(EINVAL, ENTRY_CURE, "the range of lines runs backwards");
	*file = lines_unquote(text);
	while (starts_with(*file, "./"))
		*file += 2;
	return **file ? NULL : lacks_place("before");
}

/* FILE:LINE [FUNCTION]. Both names can hold colons and spaces, so the line is the first number that
 * follows a colon and ends a word. */
static struct error *parse_original(char *text, struct entry *entry)
{
	for (char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
		char *number = colon + 1 + strspn(colon + 1, " \t");
		char *end = number + strspn(number, DIGITS);

		if (end == number || (*end && !isblank((unsigned char)*end)))
			continue;
		entry->function = lines_unquote(end);
		*colon = '\0';
		*end = '\0';
		entry->file = lines_unquote(text);
		return *entry->file ? parse_line_number(number, &entry->line)
				    : lacks_place("after");
	}
	return lacks_place("after");
}

static struct error *read_entry(void *context, char *line, size_t number)
{
	const struct loader *loader = context;
	struct source_map *map = loader->map;
	struct entry entry = { .file = "", .function = "", .map_path = loader->path };
	const char *generated = "";
	char *arrow = strstr(line, ARROW);

	if (!arrow)
		return error_new(EINVAL, ENTRY_CURE, "there is no '" ARROW "'");
	*arrow = '\0';
	TRY(parse_generated(line, &generated, &entry));
	TRY(parse_original(arrow + strlen(ARROW), &entry));
	entry.map_line = number;
	entry.file = pool_string(&map->strings, entry.file);
	entry.function = pool_string(&map->strings, entry.function);

	struct generated_file *file =
		table_ensure(&map->files, generated, strlen(generated), sizeof(*file));
	if (!entry.file || !entry.function || !file || !vector_push(&file->entries, entry))
		return error_oom();
	return NULL;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
	const struct entry *left = left_entry;
	const struct entry *right = right_entry;

	if (left->first != right->first)
		return left->first < right->first ? -1 : 1;
	return (left->map_line > right->map_line) - (left->map_line < right->map_line);
}

/* Entries that overlap become one if they agree. */
static struct error *put_in_order(struct generated_file *file)
{
	size_t kept = 0;

	vector_sort(&file->entries, compare_entries);
	vector_for_each(entry, &file->entries) {
		struct entry *before = kept ? &file->entries.items[kept - 1] : NULL;

		if (!before || before->last < entry->first)
			file->entries.items[kept++] = *entry;
		else if (before->file == entry->file && before->line == entry->line &&
			 before->function == entry->function)
			before->last = MAX(before->last, entry->last);
		else
			return error_new(EINVAL, "remove one of the two",
					 "%s, line %zu: %s:%" PRIu32
					 " is mapped to another place by %s, line %zu",
					 entry->map_path, entry->map_line,
					 (const char *)table_key(file), entry->first,
					 before->map_path, before->map_line);
	}
	file->entries.count = kept;
	return NULL;
}

struct error *source_map_load(struct source_map *map, const char *path)
{
	struct loader loader = { map, pool_string(&map->strings, path) };

	if (!loader.path)
		return error_oom();
	TRY(lines_read_settings(path, read_entry, &loader));
	table_for_each(struct generated_file, file, &map->files)
		TRY(put_in_order(file));
	return NULL;
}

static int compare_line(const void *wanted, const void *candidate)
{
	uint32_t line = *(const uint32_t *)wanted;
	const struct entry *entry = candidate;

	return (line > entry->last) - (line < entry->first);
}

/* Tries the whole path, then less and less of its end. */
static const struct entry *find_entry(const struct source_map *map, const char *path, uint32_t line)
{
	for (;;) {
		const struct generated_file *file = table_find(&map->files, path, strlen(path));
		const struct entry *entry = NULL;

		if (file && file->entries.count)
			entry = bsearch(&line, file->entries.items, file->entries.count,
					sizeof(*entry), compare_line);
		path = strchr(path, '/');
		if (entry || !path)
			return entry;
		path++;
	}
}

void source_map_apply(const struct source_map *map, struct frame *frame)
{
	const struct entry *entry =
		table_count(&map->files) ? find_entry(map, frame->file, frame->line) : NULL;

	if (!entry)
		return;
	frame->file = entry->file;
	frame->line = entry->line;
	frame->column = 0;
	frame->start_line = frame->cell = 0;
	if (*entry->function) {
		frame->name = entry->function;
		frame->short_name = entry->function;
		frame->system_name = "";
		frame->is_unnamed = false;
	}
}

void source_map_clear(struct source_map *map)
{
	table_for_each(struct generated_file, file, &map->files)
		vector_free(&file->entries);
	table_clear(&map->files);
	pool_clear(&map->strings);
}
