#include "python/objects/linecache.h"

#include <stdio.h>

#include "base/clock.h"
#include "python/objects/modules.h"
#include "python/objects/object_text.h"

#define MAX_READS 200000
#define MAX_ENTRIES 65536
#define MAX_LINES 32768
#define MAX_TEXT_BYTES (1 << 20)

#define DOCTEST_PREFIX "<doctest "

/* The items of an entry. One that has yet to be loaded has only a function. */
enum {
	ENTRY_SIZE,
	ENTRY_TIME,
	ENTRY_LINES,
	ENTRY_ITEMS
};

static bool is_of_time(struct object_reader *reader, uint64_t address, uint64_t since)
{
	struct object time;
	double seconds;

	if (!object_load(reader, address, &time))
		return false;
	return time.type->kind != OBJECT_FLOAT ||
	       (object_copy(reader, &time, reader->layout.header, &seconds, sizeof(seconds)) &&
		seconds * NS_PER_SECOND < (double)since);
}

/* An item is one line, whatever it ends in or holds. */
static bool print_line(struct object_reader *reader, uint64_t address, FILE *stream)
{
	AUTO_FREE char *line = object_text(reader, address, MAX_TEXT_BYTES);

	return line && fprintf(stream, "%.*s\n", (int)strcspn(line, "\r\n"), line) > 0 &&
	       ftell(stream) <= MAX_TEXT_BYTES;
}

static char *read_entry(struct object_reader *reader, uint64_t entry, uint64_t since)
{
	AUTO_ADDRESSES object_addresses items = { 0 };
	AUTO_ADDRESSES object_addresses lines = { 0 };

	if (!object_items_at(reader, entry, ENTRY_ITEMS, &items) || items.count < ENTRY_ITEMS ||
	    !is_of_time(reader, items.items[ENTRY_TIME], since) ||
	    !object_items_at(reader, items.items[ENTRY_LINES], MAX_LINES, &lines))
		return NULL;

	AUTO_FREE char *text = NULL;
	size_t size;
	size_t done = 0;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return NULL;
	while (done < lines.count && print_line(reader, lines.items[done], stream))
		done++;
	return fclose(stream) == 0 && done == lines.count ? TAKE(text) : NULL;
}

/* From 3.13 the REPL's input is kept under keys of a file, a qualified name and a line. */
static uint64_t find_typed(struct object_reader *reader, uint64_t cache, const char *file)
{
	AUTO_ITEMS dict_items entries = { 0 };

	if (!dict_read(reader, cache, MAX_ENTRIES, &entries))
		return 0;
	while (entries.count) {
		const struct dict_item *entry = &entries.items[--entries.count];
		AUTO_ADDRESSES object_addresses key = { 0 };

		if (object_items_at(reader, entry->key, 1, &key) && key.count &&
		    object_has_text(reader, key.items[0], file))
			return entry->value;
	}
	return 0;
}

/* doctest replaces getlines() with a method of its runner, which answers to
 * `<doctest NAME[NUMBER]>`. */
static char *read_example(struct object_reader *reader, uint64_t getlines, const char *file)
{
	const char *bracket = strrchr(file, '[');

	if (!bracket || !starts_with(file, DOCTEST_PREFIX))
		return NULL;
	file += strlen(DOCTEST_PREFIX);

	AUTO_ADDRESSES object_addresses examples = { 0 };
	AUTO_FREE char *name = strndup(file, (size_t)(bracket - file));
	size_t number = strtoul(bracket + 1, NULL, 10);
	uint64_t test = dict_attribute(reader, object_method_self(reader, getlines), "test");
	if (!name || !object_has_text(reader, dict_attribute(reader, test, "name"), name) ||
	    !object_items_at(reader, dict_attribute(reader, test, "examples"), MAX_ENTRIES,
			     &examples) ||
	    number >= examples.count)
		return NULL;
	return object_text(reader, dict_attribute(reader, examples.items[number], "source"),
			   MAX_TEXT_BYTES);
}

char *python_read_cached_source(const struct python_runtime *runtime, const struct memory *memory,
				const char *file, uint64_t since)
{
	AUTO_READER struct object_reader reader = object_reader_of(runtime, memory, MAX_READS);
	AUTO_ITEMS dict_items modules = { 0 };
	AUTO_ITEMS dict_items globals = { 0 };

	if (!modules_read_main(&reader, &modules) ||
	    !dict_read_attributes(&reader, dict_find(&reader, &modules, "linecache"), &globals))
		return NULL;

	uint64_t entry =
		dict_lookup(&reader, dict_find(&reader, &globals, "cache"), file)
			?: find_typed(&reader, dict_find(&reader, &globals, "_interactive_cache"),
				      file);
	return entry ? read_entry(&reader, entry, since)
		     : read_example(&reader, dict_find(&reader, &globals, "getlines"), file);
}
