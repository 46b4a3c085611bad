#include "runtime/hotspot/blob.h"

#include "runtime/hotspot/blob_code.h"

#define FREE_SEGMENT 0xff
#define MAX_MAP_STEPS 1024
#define MAX_BLOB_BYTES (8 << 20)
#define MAX_FRAME_WORDS (1 << 17)
#define MAX_ROUTINES 2048
#define POINT_IS_REEXECUTED 1

/* Each byte of the map tells how many segments to step back. */
static uint64_t find_block(const struct memory *memory, const struct code_heap *heap,
			   uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t step;

	for (int i = 0; i < MAX_MAP_STEPS; i++, segment -= step) {
		if (!memory_read(memory, heap->map + segment, &step, sizeof(step)) ||
		    step == FREE_SEGMENT || step > segment)
			break;
		if (!step)
			return heap->start + (segment << heap->segment_shift);
	}
	return 0;
}

static enum blob_kind kind_by_name(const char *name)
{
	static const struct {
		const char *prefix;
		enum blob_kind kind;
	} kinds[] = {
		{ "nmethod", BLOB_METHOD },
		{ "native nmethod", BLOB_METHOD },
		{ "Interpreter", BLOB_INTERPRETER },
		{ "I2C/C2I adapters", BLOB_ADAPTERS },
		{ "MethodHandles adapters", BLOB_HANDLE_ENTRIES },
		{ "vtable chunks", BLOB_DISPATCH },
		{ "InlineCacheBuffer", BLOB_DISPATCH },
		{ "native signature handlers", BLOB_DISPATCH },
		{ "SafepointBlob", BLOB_DIVERSION },
		{ "DeoptimizationBlob", BLOB_DIVERSION },
		{ "ExceptionBlob", BLOB_DIVERSION },
		{ "StubRoutines", BLOB_ROUTINES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (starts_with(name, kinds[i].prefix))
			return kinds[i].kind;
	}
	return BLOB_STUB;
}

static uint32_t offset_in(const struct vm_object *header, struct vm_field as_offset,
			  struct vm_field as_address)
{
	struct vm_field field = as_offset.width ? as_offset : as_address;

	return (uint32_t)(vm_address_of(header, field, header->address) - header->address);
}

static void identify_method(const struct vm_layout *layout, const struct vm_object *header,
			    struct code_blob *blob)
{
	uint32_t code = offset_in(header, layout->blob_code, layout->blob_code);
	uint32_t complete = (uint32_t)vm_field_of(header, layout->blob_frame_complete);

	blob->compile_id = (uint32_t)vm_field_of(header, layout->nmethod_id);
	blob->method = vm_field_of(header, layout->nmethod_method);
	blob->stubs = MIN((uint32_t)vm_field_of(header, layout->nmethod_stubs), blob->size);
	blob->handler = (uint32_t)vm_field_of(header, layout->nmethod_handler);
	/* It is -1, in 16 bits or 32, for code that never has a frame. */
	blob->body = complete < UINT16_MAX ? code + complete : 0;
	blob->deoptimizers[0] =
		offset_in(header, layout->nmethod_deopt, layout->nmethod_deopt_address);
	blob->deoptimizers[1] = offset_in(header, layout->nmethod_handle_deopt,
					  layout->nmethod_handle_deopt_address);
	blob->original_pc = (uint32_t)vm_field_of(header, layout->nmethod_original_pc);
}

bool code_blob_identify(const struct memory *memory, const struct vm *vm, uint64_t address,
			struct code_blob *blob, struct vm_object *header)
{
	const struct vm_layout *layout = &vm->layout;
	const struct code_heap *heap = vm_heap_at(vm, address);
	uint64_t block = heap ? find_block(memory, heap, address) : 0;

	blob->start = block + layout->block_bytes.place;
	if (!block || !vm_field_at(memory, block, layout->block_is_used) ||
	    !vm_object_read(memory, blob->start, layout->blob_bytes, header))
		return false;

	uint64_t size =
		MIN(vm_field_of(header, layout->blob_data), vm_field_of(header, layout->blob_size));
	uint64_t frame_words = vm_field_of(header, layout->blob_frame_words);
	if (size > MAX_BLOB_BYTES || address - blob->start >= size)
		return false;
	blob->size = (uint32_t)size;
	blob->frame_bytes = frame_words < MAX_FRAME_WORDS ? (uint32_t)frame_words * WORD_BYTES : 0;
	vm_string_at(memory, vm_field_of(header, layout->blob_name), blob->name,
		     sizeof(blob->name));
	blob->kind = kind_by_name(blob->name);
	if (blob->kind != BLOB_METHOD)
		return *blob->name;
	if (!vm_object_read(memory, blob->start, layout->nmethod_bytes, header))
		return false;
	identify_method(layout, header, blob);
	return true;
}

bool code_blob_is_same(const struct code_blob *left, const struct code_blob *right)
{
	return left->start == right->start && left->size == right->size &&
	       left->compile_id == right->compile_id && equals(left->name, right->name);
}

struct span {
	uint64_t start;
	uint64_t end;
};

struct method_tables {
	struct span points, scopes, metadata;
};

/* The tables left the code heap in two steps, in JDK 23 and 25. */
static struct method_tables locate_tables(const struct vm_layout *layout,
					  const struct vm_object *header)
{
	uint64_t start = header->address;
	uint64_t apart = vm_field_of(header, layout->nmethod_immutable_data);
	uint64_t base = layout->nmethod_immutable_data.width ? apart : start;
	uint64_t points = base + vm_field_of(header, layout->nmethod_points);
	uint64_t scopes = vm_address_of(header, layout->nmethod_scopes, base);
	uint64_t metadata = start + vm_field_of(header, layout->nmethod_metadata);
	uint64_t mutable = vm_field_of(header, layout->blob_mutable_data);

	if (!layout->nmethod_immutable_data.width)
		return (struct method_tables){
			{ points, start + vm_field_of(header, layout->nmethod_dependencies) },
			{ scopes, points },
			{ metadata, scopes },
		};

	struct method_tables tables = {
		{ points, scopes },
		{ scopes, apart + vm_field_of(header, layout->nmethod_immutable_size) },
		{ metadata + vm_field_of(header, layout->blob_data),
		  start + vm_field_of(header, layout->blob_size) },
	};
	if (layout->blob_mutable_data.width)
		tables.metadata =
			(struct span){ mutable + vm_field_of(header, layout->blob_relocations_size),
				       mutable + vm_field_of(header, layout->blob_mutable_size) };
	return tables;
}

/* Fills an empty vector. */
#define read_span(memory, span, vector)                                                  \
	((span).end - (span).start <= MAX_BLOB_BYTES &&                                  \
	 (!((vector)->count = ((span).end - (span).start) / vector_item_size(vector)) || \
	  (vector_reserve(vector, (vector)->count) &&                                    \
	   memory_read(memory, (span).start, (vector)->items,                            \
		       (vector)->count * vector_item_size(vector)))))

static bool read_points(const struct memory *memory, const struct vm_layout *layout, uint32_t code,
			struct span span, struct code_blob *blob)
{
	size_t stride = layout->point_bytes.place;
	VECTOR(uint8_t) table = { 0 };
	bool is_read = read_span(memory, span, &table);

	for (size_t at = 0; is_read && at + stride <= table.count; at += stride) {
		const uint8_t *row = table.items + at;
		uint64_t offset = code + vm_field_in(row, stride, layout->point_offset);
		struct code_point point = {
			.offset = (uint32_t)offset,
			.scope = (uint32_t)vm_field_in(row, stride, layout->point_scope),
			.is_before =
				vm_field_in(row, stride, layout->point_flags) & POINT_IS_REEXECUTED,
		};

		/* The first and the last rows only bound the others. */
		if (point.scope && offset <= blob->size)
			is_read = vector_push(&blob->points, point);
	}
	vector_free(&table);
	return is_read;
}

static bool read_tables(const struct memory *memory, const struct vm_layout *layout,
			const struct vm_object *header, struct code_blob *blob)
{
	struct method_tables tables = locate_tables(layout, header);
	uint32_t code = offset_in(header, layout->blob_code, layout->blob_code);

	return read_points(memory, layout, code, tables.points, blob) &&
	       (!blob->points.count || (read_span(memory, tables.scopes, &blob->scopes) &&
					read_span(memory, tables.metadata, &blob->metadata)));
}

/* The tables do not describe this list, so it is trusted only for stubs that lie in the blob. */
static bool read_routines(const struct memory *memory, const struct vm *vm, struct code_blob *blob)
{
	size_t index_words = vm->version == OLDEST_JDK;
	uint64_t next = memory_word(memory, vm->symbols.stub_list);
	struct {
		uint64_t next, group, name, bounds[3];
	} link;

	for (size_t i = 0; i < MAX_ROUTINES && memory_read(memory, next, &link, sizeof(link));
	     i++, next = link.next) {
		uint64_t start = link.bounds[index_words] - blob->start;
		uint64_t end = link.bounds[index_words + 1] - blob->start;
		struct routine routine = { (uint32_t)start, (uint32_t)end, "" };

		if (start >= end || end > blob->size)
			continue;
		vm_string_at(memory, link.name, routine.name, sizeof(routine.name));
		if (*routine.name && !vector_push(&blob->routines, routine))
			return false;
	}
	return true;
}

bool code_blob_load(const struct memory *memory, const struct vm *vm,
		    const struct vm_object *header, bool needs_sweep, struct code_blob *blob)
{
	if (blob->kind == BLOB_METHOD && !read_tables(memory, &vm->layout, header, blob))
		return false;
	if (blob->kind == BLOB_ROUTINES && !read_routines(memory, vm, blob))
		return false;
	blob->is_swept = needs_sweep || blob->kind != BLOB_METHOD || !blob->points.count;
	if (blob->is_swept && !blob_code_sweep(memory, vm, header, blob))
		return false;
	/* It may have been freed meanwhile. */
	return blob->kind != BLOB_METHOD ||
	       (vm_field_at(memory, blob->start - vm->layout.block_bytes.place,
			    vm->layout.block_is_used) &&
		(uint32_t)vm_field_at(memory, blob->start, vm->layout.nmethod_id) ==
			blob->compile_id);
}

bool code_blob_is_permanent(const struct code_blob *blob)
{
	return blob->kind == BLOB_INTERPRETER || blob->kind == BLOB_HANDLE_ENTRIES ||
	       blob->kind == BLOB_DIVERSION || blob->kind == BLOB_ROUTINES;
}

size_t code_blob_bytes(const struct code_blob *blob)
{
	return swept_bytes(&blob->swept) + blob->routines.capacity * sizeof(struct routine) +
	       blob->points.capacity * sizeof(struct code_point) + blob->scopes.capacity +
	       blob->metadata.capacity * sizeof(uint64_t);
}

void code_blob_clear(struct code_blob *blob)
{
	swept_clear(&blob->swept);
	vector_free(&blob->routines);
	vector_free(&blob->points);
	vector_free(&blob->scopes);
	vector_free(&blob->metadata);
}
