#include "runtime/v8/heap.h"

#include "bpf/v8/walk.h"
#include "python/objects/string_decode.h"

#define ARRAY_LENGTH 8
#define ARRAY_ELEMENTS 16
#define WEAK_BIT 2ULL
#define MAX_ARRAY_BYTES (8 << 20)
#define SCRIPT_SOURCE 8
#define SCRIPT_FUNCTIONS 88
#define MAX_NAME_PIECES 64
#define FILE_SCHEME "file://"

struct v8_heap {
	struct v8_walk walk;
	const struct memory *memory;
	struct v8_frame *frames;
};

PY_INLINE struct v8_walk *v8_walk_of(v8_handle handle)
{
	return handle;
}

PY_INLINE bool v8_read(struct v8_walk *walk, void *buffer, __u32 size, __u64 address)
{
	return memory_read(((struct v8_heap *)walk)->memory, address, buffer, size);
}

PY_INLINE struct v8_frame *v8_frame_at(struct v8_walk *walk, __u64 index)
{
	return index < V8_MAX_FRAMES ? ((struct v8_heap *)walk)->frames + index : NULL;
}

struct v8_heap *v8_heap_new(const struct v8_layout *layout, const struct memory *memory)
{
	struct v8_heap *heap = calloc(1, sizeof(*heap));

	if (heap) {
		heap->memory = memory;
		v8_begin(&heap->walk, layout, 0);
	}
	return heap;
}

struct v8_frame *v8_heap_walk(struct v8_heap *heap, struct sample_record *record)
{
	AUTO_FREE struct v8_frame *roomy = heap->frames = malloc(V8_MAX_FRAMES * sizeof(*roomy));

	if (!roomy)
		return NULL;
	v8_walk_thread(&heap->walk, &heap->walk, record);

	size_t size = heap->walk.stack.frame_count * sizeof(*roomy);
	struct v8_frame *frames = malloc(size);
	if (!frames)
		return NULL;
	record->v8 = heap->walk.stack;
	return memcpy(frames, roomy, size);
}

int v8_heap_type(struct v8_heap *heap, uint64_t *object)
{
	int type = v8_load(&heap->walk, *object, V8_WORD_BYTES);

	if (type != V8_NO_TYPE)
		*object = heap->walk.object;
	return type;
}

uint64_t v8_heap_field(struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_object(object) ? v8_field(&heap->walk, object, (uint64_t)offset) : 0;
}

/* -1 if it is no array. Memory that has been freed has a length too, and a type of its own, but
 * arrays are of too many types to tell them by that. */
static int64_t array_length(struct v8_heap *heap, uint64_t *array)
{
	if (v8_load(&heap->walk, *array, ARRAY_ELEMENTS) < V8_FIRST_OTHER_TYPE)
		return -1;

	uint64_t length = py_u64(heap->walk.bytes, ARRAY_LENGTH);
	*array = heap->walk.object;
	return (uint32_t)length ? -1 : v8_small_integer(length);
}

uint64_t v8_heap_element(struct v8_heap *heap, uint64_t array, int64_t index)
{
	if (index < 0 || index >= array_length(heap, &array))
		return V8_NO_ELEMENT;
	return v8_heap_field(heap, array, ARRAY_ELEMENTS + index * V8_WORD_BYTES) & ~WEAK_BIT;
}

bool v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint32_t start, v8_bytes *bytes)
{
	int64_t length = array_length(heap, &array);

	if (length < 0 || length > MAX_ARRAY_BYTES || !vector_reserve(bytes, (size_t)length + 1))
		return false;
	bytes->count = (size_t)length;
	return !length || memory_read(heap->memory, array - 1 + start, bytes->items, bytes->count);
}

uint64_t v8_heap_code_digest(struct v8_heap *heap, uint64_t pc)
{
	heap->walk.digested_pc = 0;
	return v8_digest_code(&heap->walk, pc) ? heap->walk.code_digest : 0;
}

bool v8_heap_identify(struct v8_heap *heap, uint64_t shared, struct v8_identity *identity)
{
	/* The heap has changed since any earlier call. */
	heap->walk.number++;
	if (!v8_identify(&heap->walk, shared) || !heap->walk.function_id)
		return false;
	*identity = (struct v8_identity){ heap->walk.shared, heap->walk.serial };
	return true;
}

/* The characters of a name, each widened to two bytes. */
struct gathered_name {
	uint16_t characters[V8_MAX_NAME_BYTES];
	struct py_text text;
};

static bool gather_piece(struct v8_heap *heap, struct gathered_name *name)
{
	struct py_text piece = heap->walk.text;
	uint8_t contents[V8_MAX_NAME_BYTES];

	v8_limit_name(&piece);
	if (piece.size && !memory_read(heap->memory, piece.address, contents, piece.size))
		return false;
	for (size_t at = 0; at < piece.size && !name->text.is_cut; at += piece.width) {
		uint16_t character = 0;

		memcpy(&character, contents + at, piece.width);
		name->text.is_cut = name->text.size == sizeof(name->characters);
		if (!name->text.is_cut)
			name->characters[name->text.size / sizeof(character)] = character;
		name->text.size += name->text.is_cut ? 0 : sizeof(character);
	}
	name->text.is_cut |= piece.is_cut;
	return true;
}

/* A string that was made by concatenation may still be a tree of its pieces. */
static bool gather_name(struct v8_heap *heap, uint64_t string, struct gathered_name *name)
{
	uint64_t pending[MAX_NAME_PIECES] = { string };
	size_t count = 1;

	name->text = (struct py_text){ .width = sizeof(*name->characters) };
	for (int step = 0; count && step < MAX_NAME_PIECES - 1; step++) {
		string = pending[--count];
		if (v8_locate_text(&heap->walk, string)) {
			if (!gather_piece(heap, name))
				return false;
			continue;
		}

		int type = v8_heap_type(heap, &string);
		if (type >= V8_FIRST_OTHER_TYPE || (type & V8_STRING_FORM) != V8_CONCATENATED)
			return false;
		pending[count++] = v8_heap_field(heap, string, V8_STRING_EXTRA) ?: V8_NO_ELEMENT;
		pending[count++] = v8_heap_field(heap, string, V8_STRING_CONTENTS) ?: V8_NO_ELEMENT;
	}
	return !count;
}

/* A function that has died keeps its looks until its memory is reused, but its script lets go of
 * it at once. */
static bool is_listed_in_script(struct v8_heap *heap, uint64_t shared, uint64_t script)
{
	uint64_t number = (uint32_t)v8_heap_field(heap, shared, heap->walk.layout.shared_number);

	return v8_heap_element(heap, v8_heap_field(heap, script, SCRIPT_FUNCTIONS),
			       (int64_t)number) == shared;
}

static bool read_names(struct v8_heap *heap, uint64_t shared, struct v8_function *function)
{
	struct v8_walk *walk = &heap->walk;
	struct gathered_name name, file;

	if (!gather_name(heap, walk->names[V8_NAME_OF_FUNCTION], &name) ||
	    !gather_name(heap, walk->names[V8_NAME_OF_SCRIPT], &file) ||
	    !is_listed_in_script(heap, shared, walk->script))
		return false;

	AUTO_FREE char *first =
		v8_function_name(&name.text, (const uint8_t *)name.characters, walk->function_kind);
	function->file =
		first ? v8_script_name(&file.text, (const uint8_t *)file.characters) : NULL;
	function->name = function->file ? TAKE(first) : NULL;
	return function->name;
}

bool v8_heap_function(struct v8_heap *heap, uint64_t shared, bool wants_names,
		      struct v8_function *function)
{
	struct v8_walk *walk = &heap->walk;

	if (!v8_find_names(walk, shared))
		return false;
	*function = (struct v8_function){
		.script = { walk->script, v8_heap_field(heap, walk->script, V8_SCRIPT_ID) },
		.start_position = (uint32_t)walk->start_position,
	};
	return !wants_names || read_names(heap, shared, function);
}

bool v8_heap_source(struct v8_heap *heap, struct v8_script script, struct py_text *text)
{
	struct v8_walk *walk = &heap->walk;

	if (v8_load_script(walk, walk, script.address) != walk->layout.script_type ||
	    py_u64(walk->bytes, V8_SCRIPT_ID) != script.id ||
	    !v8_locate_text(walk, py_u64(walk->bytes, SCRIPT_SOURCE)))
		return false;
	*text = walk->text;
	return true;
}

char *v8_function_name(const struct py_text *text, const uint8_t *contents, uint64_t kind)
{
	if (kind == V8_INSTANCE_INITIALIZER)
		return strdup("<instance_members_initializer>");
	if (kind == V8_STATIC_INITIALIZER)
		return strdup("<static_initializer>");
	return text->size ? python_string_decode(text, contents) : strdup("(anonymous)");
}

/* An ES module is named by a URL, and a CommonJS module by a path. */
char *v8_script_name(const struct py_text *text, const uint8_t *contents)
{
	char *name = text->size ? python_string_decode(text, contents) : strdup("<anonymous>");

	if (name && starts_with(name, FILE_SCHEME "/") && !strpbrk(name, "%?#"))
		memmove(name, name + strlen(FILE_SCHEME), strlen(name) - strlen(FILE_SCHEME) + 1);
	return name;
}
