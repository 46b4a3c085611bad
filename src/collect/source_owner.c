#include "collect/source_owner.h"

#include <limits.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "collect/source_file.h"
#include "python/frames/source_check.h"
#include "python/objects/string_decode.h"

#define MAX_OUTLINE_BYTES (8 << 20) /* of one owner */
#define CHECKED_TABLE_BYTES 2048
#define CHECK_TIMEOUT_NS (5 * NS_PER_SECOND)

/* What a code object tells of its source. */
struct outline {
	uint64_t latest_id;
	uint32_t first_line;
	uint32_t table_size;
	bool is_cut;
	char bytes[]; /* the line table, and then the name */
};

struct shared_text *shared_text_adopt(struct source_lines *sources, struct source_text *lines)
{
	size_t count = lines->line_starts.count;
	const char *last = source_text_line(lines, (uint32_t)count);
	size_t size = last ? (size_t)(last - lines->text) + strlen(last) : 0;
	XXH128_hash_t key = XXH3_128bits_withSeed(lines->text, size, count);
	struct shared_text *text = table_ensure(&sources->texts, &key, sizeof(key), sizeof(*text));

	if (!text || text->references++) {
		source_text_clear(lines);
		return text;
	}
	text->lines = *lines;
	text->bytes = size + count * sizeof(uint32_t);
	sources->bytes += text->bytes;
	*lines = (struct source_text){ 0 };
	return text;
}

struct shared_text *shared_text_adopt_string(struct source_lines *sources, char *text)
{
	struct source_text lines = { 0 };

	if (!text)
		return NULL;
	source_text_adopt_decoded(&lines, text, strlen(text));
	return shared_text_adopt(sources, &lines);
}

void shared_text_assign(struct source_lines *sources, struct shared_text **place,
			struct shared_text *text)
{
	struct shared_text *old = *place;

	*place = text;
	if (text)
		text->references++;
	if (!old || --old->references)
		return;
	sources->bytes -= old->bytes;
	source_text_clear(&old->lines);
	table_remove(&sources->texts, old);
}

bool owner_is_full(const struct owner *owner)
{
	return owner->outline_bytes > MAX_OUTLINE_BYTES;
}

static struct source *ensure_source(struct owner *owner, const char *key, size_t size)
{
	size_t before = owner->sources.bytes;
	struct source *source = table_ensure(&owner->sources, key, size, sizeof(*source));

	owner->outline_bytes += owner->sources.bytes - before;
	return source;
}

/* The interpreter's built-in modules are in no file, nor in its memory. */
static bool may_have_text(const char *path)
{
	return *path && !starts_with(path, "<frozen ") && !equals(path, "<shim>");
}

struct source *owner_source_of(struct owner *owner, const struct frame *frame)
{
	char key[2 * PATH_MAX];
	int size = frame->module ? snprintf(key, sizeof(key), "%s%c%s", frame->file, '\0',
					    frame->module->path)
				 : snprintf(key, sizeof(key), "%s", frame->file);

	/* A compiler's relative paths start from where it ran. */
	if (!frame->line || !source_may_be_shown(frame) || !may_have_text(frame->file) ||
	    (size_t)size >= sizeof(key) || (*frame->file != '/' && !frame_is_managed(frame)))
		return NULL;
	return ensure_source(owner, key, (size_t)size);
}

static const char *name_of(const struct outline *outline)
{
	return outline->bytes + outline->table_size;
}

static size_t size_of(const struct outline *outline)
{
	return sizeof(*outline) + outline->table_size + strlen(name_of(outline)) + 1;
}

/* The stored one that is equal to `outline`. NULL if there is no room for a new one. */
static struct outline *store_outline(struct owner *owner, struct source *source,
				     const struct outline *outline)
{
	size_t size = size_of(outline);
	XXH128_hash_t key =
		XXH3_128bits_withSeed(outline->bytes, size - sizeof(*outline), outline->first_line);
	struct outline *stored = table_find(&source->outlines, &key, sizeof(key));
	size_t before = source->outlines.bytes;

	if (stored || owner_is_full(owner) ||
	    !(stored = table_add(&source->outlines, &key, sizeof(key), size)))
		return stored;
	memcpy(stored, outline, size);
	stored->latest_id = 0;
	owner->outline_bytes += source->outlines.bytes - before;
	return stored;
}

/* NULL without memory. */
static struct outline *make_outline(const struct code_copy *copy)
{
	const struct py_code *code = &copy->head->code;
	const struct py_text *lines = &code->parts[PY_PART_LINES];
	uint32_t size = MIN(lines->size, CHECKED_TABLE_BYTES);
	AUTO_FREE char *name =
		python_string_decode(&code->parts[PY_PART_NAME], copy->parts[PY_PART_NAME]);
	struct outline *outline =
		name ? calloc(1, sizeof(*outline) + size + strlen(name) + 1) : NULL;

	if (!outline)
		return NULL;
	outline->first_line = code->first_line;
	outline->table_size = size;
	outline->is_cut = lines->is_cut || size < lines->size;
	memcpy(mempcpy(outline->bytes, copy->parts[PY_PART_LINES], size), name, strlen(name) + 1);
	return outline;
}

struct source *owner_add_code(struct owner *owner, const struct code_copy *copy)
{
	const struct py_code *code = &copy->head->code;
	AUTO_FREE char *path =
		python_string_decode(&code->parts[PY_PART_FILE], copy->parts[PY_PART_FILE]);

	if (!path || !may_have_text(path))
		return NULL;

	struct source *source = owner_is_full(owner)
					? table_find(&owner->sources, path, strlen(path))
					: ensure_source(owner, path, strlen(path));
	AUTO_FREE struct outline *outline = source ? make_outline(copy) : NULL;
	struct outline *stored = outline ? store_outline(owner, source, outline) : NULL;
	if (!source || (stored && stored->latest_id == code->id))
		return NULL;
	if (stored)
		stored->latest_id = code->id;
	/* The code may come from a later text, as after importlib.reload(). */
	source->is_loaded = false;
	return source;
}

/* Only tables from 3.11 give frames a column. */
static bool has_place_of(const struct outline *outline, const struct frame *frame)
{
	struct cursor cursor = cursor_over(outline->bytes, outline->table_size);
	struct python_extent extent = { .line = outline->first_line };

	while (frame->column && cursor_has_more(&cursor)) {
		if (python_read_extent(&cursor, &extent) && extent.line == frame->line &&
		    extent.column + 1 == frame->column)
			return true;
	}
	return !frame->column || outline->is_cut;
}

static bool is_of(const struct outline *outline, const struct frame *frame)
{
	return outline->first_line == frame->start_line &&
	       equals(name_of(outline), frame->short_name) && has_place_of(outline, frame);
}

static size_t count_outlines_of(const struct source *source, const struct frame *frame)
{
	size_t count = 0;

	table_for_each(struct outline, outline, &source->outlines)
		count += is_of(outline, frame);
	return count;
}

bool owner_has_code_of(const struct owner *owner, const struct frame *frame)
{
	const struct source *source = table_find(&owner->sources, frame->file, strlen(frame->file));

	return owner_is_full(owner) ||
	       (source && (!source_is_mixed(source) || count_outlines_of(source, frame)));
}

bool owners_see_alike(const struct owner *left, const struct owner *right)
{
	return left->root == right->root && identity_equals(&left->identity, &right->identity);
}

void owner_copy_view(struct owner *owner, const struct owner *model)
{
	owner->root = root_share(model->root);
	owner->identity = model->identity;
	owner->started_at = model->started_at;
	owner->version = model->version;
	for (size_t i = 0; i < DIRECTORY_COUNT; i++)
		owner->directories[i] =
			model->directories[i] ? strdup(model->directories[i]) : NULL;
}

void owner_take_in(struct source_lines *sources, struct owner *owner, const struct source *other)
{
	struct source *source =
		table_find(&owner->sources, table_key(other), table_key_size(other));

	if (!source && !owner_is_full(owner) &&
	    (source = ensure_source(owner, table_key(other), table_key_size(other)))) {
		source->started_at = other->started_at;
		source_keep(sources, source, other->kept);
	}
	if (!source)
		return;
	/* Only a fork of the same program is known to have had a text that was not read in time. */
	source->is_disputed |= other->is_disputed || (source->kept != other->kept &&
						      source->started_at != other->started_at);
	source_keep(sources, source, other->kept);
	source->started_at = MIN(source->started_at, other->started_at);
	source_unload(sources, source);
	table_for_each(struct outline, outline, &other->outlines)
		store_outline(owner, source, outline);
}

void owner_remove(struct source_lines *sources, struct table *table, struct owner *owner)
{
	table_for_each(struct source, source, &owner->sources) {
		source_unload(sources, source);
		shared_text_assign(sources, &source->kept, NULL);
		table_clear(&source->outlines);
	}
	table_clear(&owner->sources);
	shared_text_assign(sources, &owner->command, NULL);
	processes_release_root(sources->processes, owner->root);
	for (size_t i = 0; i < DIRECTORY_COUNT; i++)
		free(owner->directories[i]);
	table_remove(table, owner);
}

/* Code without a name of its own fits nearly any text, unless it has columns. */
static bool can_be_told(const struct owner *owner, const struct source *source,
			const struct frame *frame)
{
	size_t count = count_outlines_of(source, frame);

	return count && (*frame->short_name != '<' ||
			 (python_is_at_least(&owner->version, 3, 11) &&
			  (count == 1 || !equals(frame->short_name, "<module>"))));
}

/* One code object that does not fit speaks against the whole text. */
bool source_fits(const struct owner *owner, const struct source *source,
		 const struct source_text *text, const struct frame *frame)
{
	uint64_t deadline = monotonic_ns() + CHECK_TIMEOUT_NS;

	if (frame && !can_be_told(owner, source, frame))
		return false;
	table_for_each(struct outline, outline, &source->outlines) {
		const struct python_line_table table = { (const uint8_t *)outline->bytes,
							 outline->table_size, outline->first_line,
							 outline->is_cut };

		if ((!frame || is_of(outline, frame)) &&
		    (monotonic_ns() > deadline ||
		     !source_text_fits(text, &owner->version, name_of(outline), &table)))
			return false;
	}
	return true;
}

void source_keep(struct source_lines *sources, struct source *source, struct shared_text *text)
{
	source->is_disputed |= text && source->kept && text != source->kept;
	shared_text_assign(sources, &source->kept,
			   source->is_disputed ? NULL : text ?: source->kept);
}

void source_unload(struct source_lines *sources, struct source *source)
{
	for (size_t i = 0; i < DIRECTORY_COUNT; i++)
		shared_text_assign(sources, &source->texts[i], NULL);
	source->is_loaded = source->is_from_file = false;
}
