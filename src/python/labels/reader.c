#include "python/labels/reader.h"

#include "bpf/python/labels/read.h"
#include "python/frames/walker.h"
#include "python/objects/object_layout.h"

/* From a type's `tp_dictoffset`. */
#define TYPE_DICT_DISTANCE (-24)
#define TYPE_MRO_DISTANCE 56

struct python_label_reader {
	struct py_walk walk; /* first, so that the hooks find the rest */
	struct py_search search;
	struct py_label_plan plan;
	const struct memory *memory;
	const struct managed_frame *frames;
	bool may_find_more;
};

static struct python_label_reader *reader_of(struct py_walk *walk)
{
	return (struct python_label_reader *)walk;
}

PY_INLINE bool py_read(struct py_walk *walk, void *buffer, __u32 size, __u64 address)
{
	return memory_read(reader_of(walk)->memory, address, buffer, size);
}

PY_INLINE struct py_search *py_search_of(struct py_walk *walk)
{
	return walk ? &reader_of(walk)->search : NULL;
}

PY_INLINE const struct py_label_plan *py_plan_of(struct py_walk *walk)
{
	return &reader_of(walk)->plan;
}

PY_INLINE __u64 py_code_id_at(struct py_walk *walk, __u32 index)
{
	return reader_of(walk)->frames ? reader_of(walk)->frames[index].code_id : 0;
}

struct python_label_source python_label_source_of(const struct python_walk *walk, uint64_t space)
{
	return (struct python_label_source){
		.space = space,
		.frame_addresses = walk->frame_addresses,
		.frames = walk->frames,
		.code_addresses = walk->code_addresses,
		.frame_count = walk->stack.frame_count,
		.task = walk->task_address,
	};
}

struct python_label_reader *python_label_reader_new(const struct py_label_plan *plan)
{
	struct python_label_reader *reader = calloc(1, sizeof(*reader));

	if (reader)
		reader->plan = *plan;
	return reader;
}

void python_label_reader_free(struct python_label_reader *reader)
{
	free(reader);
}

/* Whether the frames are a pool's, and no task that waits for them has given all the labels. */
static bool is_unclaimed_job(const struct python_label_reader *reader)
{
	uint64_t links = (1ULL << reader->plan.link_count) - 1;

	return reader->walk.interpreter.asyncio.task_type && reader->search.met_rules & links &&
	       reader->search.missing;
}

uint8_t python_read_labels(struct python_label_reader *reader, const struct python_runtime *runtime,
			   const struct memory *memory, const struct python_label_source *source,
			   struct py_value **values)
{
	size_t frame_count = MIN(source->frame_count, PY_SEARCHED_FRAMES);

	reader->memory = memory;
	reader->frames = source->frames;
	reader->walk.interpreter = runtime->interpreter;
	reader->walk.space = source->space;
	for (size_t i = 0; i < frame_count; i++) {
		reader->search.frames[i] = source->frame_addresses[i];
		reader->search.codes[i] = source->frames ? source->code_addresses[i] : 0;
	}
	reader->search.met_rules = reader->search.value_count = 0;

	uint32_t count = py_read_labels(&reader->walk, (uint32_t)frame_count, source->task, false);
	reader->may_find_more = count < reader->search.value_count || is_unclaimed_job(reader);
	*values = count ? malloc(count * sizeof(**values)) : NULL;
	if (!*values)
		return 0;
	memcpy(*values, reader->search.values, count * sizeof(**values));
	return (uint8_t)count;
}

bool python_labels_may_follow(const struct python_label_reader *reader)
{
	return reader->may_find_more;
}

/* An interpreter publishes some offsets, so they are the target's word. One that is cut short here
 * only leads to nothing. */
struct py_places python_label_places(const struct python_runtime *runtime)
{
	struct object_layout layout = object_layout_of(runtime);

	return (struct py_places){
		.minor = runtime->version.major == 3 ? runtime->version.minor : 0,
		.is_free_threaded = runtime->version.is_free_threaded,
		.header = (uint8_t)layout.header,
		.tuple_items = (uint8_t)layout.tuple_items,
		.list_items = (uint8_t)layout.list_items,
		.dict_keys = (uint8_t)layout.dict_keys,
		.dict_values = (uint8_t)layout.dict_values,
		.code_local_names = (uint8_t)layout.code_local_names,
		.code_local_kinds = (uint8_t)layout.code_local_kinds,
		.code_free_names = (uint8_t)layout.code_free_names,
		.code_cell_names = (uint8_t)layout.code_cell_names,
		.type_name = (uint8_t)layout.type_name,
		.type_basic_size = (uint8_t)layout.type_basic_size,
		.type_flags = (uint8_t)layout.type_flags,
		.frame_stack_top = (uint8_t)layout.frame_stack_top,
		.generator_frame = (uint8_t)layout.generator_frame,
		.function_code = (uint8_t)layout.function_code,
		.function_closure = (uint8_t)layout.function_closure,
		.frame_locals = (uint16_t)layout.frame_locals,
		.type_dict_offset = (uint16_t)layout.type_dict_offset,
		.type_dict = (uint16_t)(layout.type_dict_offset + TYPE_DICT_DISTANCE),
		.type_mro = (uint16_t)(layout.type_dict_offset + TYPE_MRO_DISTANCE),
		.type_shared_keys = (uint16_t)layout.type_shared_keys,
	};
}
