/* Objects that no interpreter would make, in the layout of Python 3.12. Sound ones are tested
 * against real interpreters, in e2e/python/test_python_objects.py. */

#include "python/interpreter/layout.h"
#include "python/objects/locals.h"
#include "python/objects/repr.h"
#include "python/objects/thread_names.h"
#include "python/tasks/await_chain.h"
#include "python/tasks/task_list.h"
#include "shortage.h"
#include "unit.h"

#define HEAP_START 0x7f0000100000
#define HEAP_BYTES (1 << 20)
#define UNMAPPED 0x10000000
#define ALLOWANCE 5000

#define TYPE_IS_ON_HEAP (1UL << 9)
#define TYPE_IS_READY (1UL << 12)
#define TYPE_MAKES_TYPES (1UL << 31)
#define COMPACT_ASCII 0x64

struct heap {
	uint8_t bytes[HEAP_BYTES];
	size_t used;
	size_t reads;
	uint64_t restless; /* an object whose third word rises each time that it is read */
	uint64_t metatype;
	struct python_runtime runtime;
	struct memory memory;
	struct object_layout layout;
};

static uint64_t *at(struct heap *heap, uint64_t address)
{
	return (uint64_t *)(heap->bytes + (address - HEAP_START));
}

static bool read_heap(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct heap *heap = memory->context;
	uint64_t offset = address - HEAP_START;

	heap->reads++;
	if (offset > HEAP_BYTES || size > HEAP_BYTES - offset)
		return false;
	if (address == heap->restless)
		at(heap, address)[2]++;
	memcpy(buffer, heap->bytes + offset, size);
	return true;
}

static uint64_t allocate(struct heap *heap, size_t size)
{
	uint64_t address = HEAP_START + heap->used;

	heap->used += roundup(size, 16);
	assert_true(heap->used <= HEAP_BYTES);
	return address;
}

static uint64_t store(struct heap *heap, const void *bytes, size_t size)
{
	uint64_t address = allocate(heap, size);

	memcpy(at(heap, address), bytes, size);
	return address;
}

#define WORDS(heap, ...) \
	store(heap, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))
#define OBJECT(heap, type_name, ...) WORDS(heap, 1, type(heap, type_name), __VA_ARGS__)

static uint64_t type(struct heap *heap, const char *name)
{
	uint64_t address = allocate(heap, 1024);

	*at(heap, address + 8) = heap->metatype;
	*at(heap, address + heap->layout.type_name) = store(heap, name, strlen(name) + 1);
	*at(heap, address + heap->layout.type_flags) = TYPE_IS_READY;
	return address;
}

static int set_up(void **state)
{
	struct heap *heap = calloc(1, sizeof(*heap));
	struct python_layout layout;

	assert_non_null(heap);
	heap->runtime.version = (struct python_version){ .major = 3, .minor = 12 };
	assert_true(python_layout_of(&heap->runtime.version, 0, GLIBC_MUTEX_BYTES,
				     &heap->runtime.debug, &layout));
	heap->runtime.interpreter.layout = layout.walker;
	heap->memory = (struct memory){ .read = read_heap, .context = heap };
	heap->layout = object_layout_of(&heap->runtime);
	heap->metatype = type(heap, "type");
	*at(heap, heap->metatype + heap->layout.type_flags) |= TYPE_MAKES_TYPES;
	*state = heap;
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static struct object_reader reader_over(struct heap *heap)
{
	heap->reads = 0;
	return object_reader_of(&heap->runtime, &heap->memory, ALLOWANCE);
}

static void assert_repr(struct heap *heap, uint64_t address, const char *expected)
{
	AUTO_READER struct object_reader reader = reader_over(heap);
	AUTO_FREE char *text = object_repr(&reader, address);

	assert_string_equal(text, expected);
	assert_in_range(heap->reads, 0, ALLOWANCE);
}

static void test_damaged_values_are_unreadable(void **state)
{
	struct heap *heap = *state;
	uint64_t seven = OBJECT(heap, "int", 1 << 3, 7);
	uint64_t keys = WORDS(heap, 1, 0x0303, 0, 1, 0, 0, seven, seven);
	const uint64_t damaged[] = {
		0,
		UNMAPPED,
		UINT64_MAX - 7,
		seven + 1,
		WORDS(heap, 1, 0),
		WORDS(heap, 1, seven),                  /* its type is no type */
		WORDS(heap, 0, type(heap, "float"), 0), /* freed */
		OBJECT(heap, "bool", 1 << 3, 2),
		OBJECT(heap, "int", UINT64_MAX, 7),
		OBJECT(heap, "int", 1 << 3, 1 << 30), /* too large for a digit */
		OBJECT(heap, "int", 2 << 3, 7),       /* a leading zero */
		OBJECT(heap, "str", UINT64_MAX, 0, COMPACT_ASCII, 'a'),
		OBJECT(heap, "str", 1, 0, 0x20 | 3 << 2, 0, 0, 'a'),      /* three bytes wide */
		OBJECT(heap, "str", 1, 0, 0x20 | 4 << 2, 0, 0, 0x110000), /* beyond Unicode */
		OBJECT(heap, "str", 1, 0, 1 << 2, 0, 0, UNMAPPED),
		OBJECT(heap, "tuple", UINT64_MAX, seven),
		OBJECT(heap, "list", 1, UNMAPPED),
		OBJECT(heap, "set", 1, 1, 6, HEAP_START),          /* its size is no power of two */
		OBJECT(heap, "set", 1, 1, 7, allocate(heap, 128)), /* fewer items than it says */
		OBJECT(heap, "dict", 2, 0, keys, 0),               /* likewise */
		OBJECT(heap, "dict", 1, 0, WORDS(heap, 1, 0xffff, 0, 1), 0),
		OBJECT(heap, "dict", 1, 0, WORDS(heap, 1, 0x0303, 0, UINT64_MAX), 0),
	};

	assert_repr(heap, OBJECT(heap, "dict", 1, 0, keys, 0), "{7: 7}");
	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++)
		assert_repr(heap, damaged[i], "<unreadable>");
	assert_repr(heap, OBJECT(heap, "tuple", 2, UNMAPPED, seven), "(<unreadable>, 7)");

	/* An immortal object's count is large too, but is no link to a block nearby. */
	*at(heap, seven) = UINT32_MAX;
	assert_repr(heap, seven, "7");
	*at(heap, seven) = seven + 32;
	assert_repr(heap, seven, "<unreadable>");
}

static void test_a_class_cannot_pass_for_a_built_in_type(void **state)
{
	struct heap *heap = *state;
	uint64_t impostor = type(heap, "int");

	*at(heap, impostor + heap->layout.type_flags) |= TYPE_IS_ON_HEAP;
	assert_repr(heap, WORDS(heap, 1, impostor, 1 << 3, 7), "<int>");
	assert_repr(heap, OBJECT(heap, "caf\xe9", 0), "<caf\\xe9>");
}

static void test_an_object_can_end_where_its_mapping_does(void **state)
{
	struct heap *heap = *state;
	uint64_t last = HEAP_START + HEAP_BYTES - 32;

	memcpy(at(heap, last), at(heap, OBJECT(heap, "int", 1 << 3, 7)), 32);
	assert_repr(heap, last, "7");
}

static void test_a_million_references_give_a_short_text(void **state)
{
	struct heap *heap = *state;
	uint64_t value = OBJECT(heap, "NoneType", 0);

	for (int depth = 0; depth < REPR_MAX_DEPTH; depth++) {
		uint64_t items = allocate(heap, REPR_MAX_ITEMS * sizeof(value));

		for (int i = 0; i < REPR_MAX_ITEMS; i++)
			at(heap, items)[i] = value;
		value = OBJECT(heap, "list", REPR_MAX_ITEMS, items);
	}

	AUTO_READER struct object_reader reader = reader_over(heap);
	AUTO_FREE char *text = object_repr(&reader, value);
	assert_true(starts_with(text, "[[[[None, None, "));
	assert_true(ends_with(text, "None, ...], ...], ...], ...]"));
	assert_in_range(strlen(text), REPR_MAX_BYTES, REPR_MAX_BYTES + 64);
}

static void test_the_allowance_ends_a_search(void **state)
{
	struct heap *heap = *state;
	uint64_t empty_slots = allocate(heap, 1 << 19);
	uint64_t set = OBJECT(heap, "set", 1, 1, (1 << 15) - 1, empty_slots);
	AUTO_READER struct object_reader reader =
		object_reader_of(&heap->runtime, &heap->memory, 20);
	AUTO_FREE char *text = object_repr(&reader, set);

	assert_string_equal(text, "<unreadable>");
	assert_in_range(heap->reads, 1, 20);
}

/* A frame whose one variable is called "v". */
static uint64_t frame_holding(struct heap *heap, uint64_t value)
{
	uint64_t code = allocate(heap, 256);
	uint64_t frame = allocate(heap, 128);

	at(heap, code)[0] = 1;
	at(heap, code)[1] = heap->runtime.interpreter.code_type = type(heap, "code");
	*at(heap, code + heap->layout.code_local_names) =
		OBJECT(heap, "tuple", 1, OBJECT(heap, "str", 1, 0, COMPACT_ASCII, 'v'));
	*at(heap, code + heap->layout.code_local_kinds) = OBJECT(heap, "bytes", 1, 0, 0x20);
	*at(heap, frame + heap->runtime.interpreter.layout.frame_code) = code;
	*at(heap, frame + heap->layout.frame_locals) = value;
	return frame;
}

static void assert_only_local(struct heap *heap, uint64_t frame, const char *expected)
{
	python_locals locals = { 0 };

	assert_true(python_read_locals(&heap->runtime, &heap->memory, frame, &locals));
	assert_int_equal(locals.count, 1);
	assert_string_equal(locals.items[0].name, "v");
	assert_string_equal(locals.items[0].value, expected);
	python_locals_clear(&locals);
}

static void test_a_value_that_keeps_changing_is_not_shown(void **state)
{
	struct heap *heap = *state;
	uint64_t value = OBJECT(heap, "float", 0);
	uint64_t frame = frame_holding(heap, value);

	assert_only_local(heap, frame, "0.0");
	heap->restless = value;
	assert_only_local(heap, frame, "<changing>");
}

static void test_only_a_frame_has_locals(void **state)
{
	struct heap *heap = *state;
	uint64_t frame = frame_holding(heap, OBJECT(heap, "NoneType", 0));
	python_locals locals = { 0 };

	heap->runtime.interpreter.code_type = type(heap, "code");
	assert_false(python_read_locals(&heap->runtime, &heap->memory, frame, &locals));
	assert_false(python_read_locals(&heap->runtime, &heap->memory, UNMAPPED, &locals));
	assert_int_equal(locals.count, 0);
}

static void test_a_coroutine_that_awaits_itself_is_cut(void **state)
{
	struct heap *heap = *state;
	uint64_t coroutine = allocate(heap, 256);
	uint64_t frame = coroutine + heap->layout.generator_frame;
	AUTO_READER struct object_reader reader = reader_over(heap);
	const struct await_start start = { .coroutine = coroutine, .max_links = 1024 };
	struct await_chain chain = { 0 };

	at(heap, coroutine)[0] = 1;
	at(heap, coroutine)[1] = type(heap, "coroutine");
	*(int8_t *)&heap->bytes[coroutine - HEAP_START + heap->layout.generator_state] = -1;
	*at(heap, frame + heap->layout.frame_stack_top) = 1;
	*at(heap, frame + heap->layout.frame_locals) = coroutine;
	assert_true(await_chain_read(&reader, &start, &chain));
	assert_true(chain.is_cut);
	assert_int_equal(chain.links.count, start.max_links);

	*at(heap, frame + heap->layout.frame_stack_top) = 0;
	assert_false(await_chain_read(&reader, &start, &chain));
	await_chain_clear(&chain);
}

static void test_a_ring_of_tasks_must_close(void **state)
{
	struct heap *heap = *state;
	AUTO_READER struct object_reader reader = reader_over(heap);
	AUTO_ADDRESSES object_addresses tasks = { 0 };
	struct python_asyncio asyncio = {
		.interpreter = allocate(heap, 1024),
		.registers[0].weak_tasks = OBJECT(heap, "set", 0, 0, 7, UNMAPPED),
		.task_ring = 16,
		.interpreter_ring = 512,
	};
	uint64_t head = asyncio.interpreter + asyncio.interpreter_ring;
	uint64_t node = WORDS(heap, head, head);

	*at(heap, head) = *at(heap, head + sizeof(head)) = node;
	assert_true(asyncio_list_tasks(&reader, &asyncio, &tasks));
	assert_int_equal(tasks.count, 1);

	*at(heap, node) = *at(heap, node + sizeof(node)) = node;
	assert_false(asyncio_list_tasks(&reader, &asyncio, &tasks));
	assert_in_range(heap->reads, 1, 100);
}

static void test_a_circle_of_interpreters_ends(void **state)
{
	struct heap *heap = *state;
	uint64_t interpreter = allocate(heap, 2048);
	python_thread_names names = { 0 };
	struct python_asyncio asyncio;

	*at(heap, interpreter + heap->runtime.interpreter.layout.interpreter_next) = interpreter;
	heap->runtime.interpreter.interpreters = WORDS(heap, interpreter);
	python_read_thread_names(&heap->runtime, &heap->memory, &names);
	assert_int_equal(names.count, 0);
	assert_int_equal(python_asyncio_find(&heap->runtime, &heap->memory, &asyncio),
			 PYTHON_ASYNCIO_UNREADABLE);
}

struct known_value {
	struct heap *heap;
	uint64_t address;
	const char *text;
};

static void attempt_repr(void *context)
{
	const struct known_value *value = context;
	AUTO_READER struct object_reader reader = reader_over(value->heap);
	AUTO_FREE char *text = object_repr(&reader, value->address);

	if (!is_short_of_memory() || (text && !strstr(text, "<unreadable>")))
		assert_string_equal(text, value->text);
}

static void test_without_memory_no_value_is_wrong(void **state)
{
	struct heap *heap = *state;
	uint64_t seven = OBJECT(heap, "int", 1 << 3, 7);
	uint64_t letter = OBJECT(heap, "str", 1, 0, COMPACT_ASCII, 'a');
	uint64_t dict =
		OBJECT(heap, "dict", 1, 0, WORDS(heap, 1, 0x0303, 0, 1, 0, 0, letter, seven), 0);
	struct known_value value = { heap, OBJECT(heap, "tuple", 2, dict, seven), "({'a': 7}, 7)" };

	assert_true(try_every_shortage(attempt_repr, &value) > 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_damaged_values_are_unreadable),
		TEST(test_a_class_cannot_pass_for_a_built_in_type),
		TEST(test_an_object_can_end_where_its_mapping_does),
		TEST(test_a_million_references_give_a_short_text),
		TEST(test_the_allowance_ends_a_search),
		TEST(test_a_value_that_keeps_changing_is_not_shown),
		TEST(test_only_a_frame_has_locals),
		TEST(test_a_coroutine_that_awaits_itself_is_cut),
		TEST(test_a_ring_of_tasks_must_close),
		TEST(test_a_circle_of_interpreters_ends),
		TEST(test_without_memory_no_value_is_wrong),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
