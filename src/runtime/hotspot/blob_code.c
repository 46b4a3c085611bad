#include "runtime/hotspot/blob_code.h"

static int by_offset(const void *left, const void *right)
{
	const struct code_point *a = left, *b = right;

	return a->offset == b->offset ? a->is_borrowed - b->is_borrowed
				      : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Optimised code has few calls, but many branches to traps, whose state is that at the branch. */
static bool borrow_points(struct code_blob *blob)
{
	typeof(blob->points) borrowed = { 0 };
	bool has_memory = true;

	vector_for_each(detour, &blob->swept.detours) {
		size_t index = vector_count_while(point, &blob->points, point->offset < detour->to);
		const struct code_point *trap =
			index < blob->points.count ? &blob->points.items[index] : NULL;

		if (trap && trap->offset == detour->to && trap->is_before)
			has_memory &= vector_push(
				&borrowed,
				(struct code_point){ detour->from, trap->scope, true, true });
	}
	has_memory = has_memory && vector_append(&blob->points, borrowed.items, borrowed.count);
	vector_sort(&blob->points, by_offset);
	vector_free(&borrowed);
	vector_free(&blob->swept.detours);
	return has_memory;
}

static bool sweep_method(const struct vm_layout *layout, const struct vm_object *header,
			 struct sweep_plan *plan, struct code_blob *blob)
{
	uint64_t entry = vm_address_of(header, layout->nmethod_entry, blob->start + plan->start);
	uint64_t loop_entry = vm_field_of(header, layout->nmethod_loop_entry);

	plan->end = blob->stubs;
	plan->body = blob->body;
	plan->entries[1] = (uint32_t)(entry - blob->start);
	plan->entries[2] =
		loop_entry > blob->start + plan->start ? (uint32_t)(loop_entry - blob->start) : 0;
	plan->elsewhere = tracking_in_compiled_frame(blob->frame_bytes);
	return sweep(plan, &blob->swept) && borrow_points(blob);
}

/* The alignment of code depends on the flags. It shows in the zeroes after the first codelet's
 * header; the padding of later ones may hold leftovers. */
static uint64_t find_alignment(const uint8_t *codelet, size_t header_bytes, size_t size)
{
	size_t start = header_bytes;

	while (start < size && !codelet[start])
		start++;
	return start - start % WORD_BYTES;
}

static bool sweep_interpreter(const struct memory *memory, const struct vm_layout *layout,
			      struct sweep_plan *plan, struct code_blob *blob)
{
	uint64_t queue = vm_field_at(memory, 0, layout->interpreter);
	uint64_t offset = vm_field_at(memory, queue, layout->queue_start) - blob->start;
	uint64_t end = offset + vm_field_at(memory, queue, layout->queue_size);
	size_t header_bytes = layout->codelet_bytes.place;
	uint64_t alignment = 0;
	char name[32];

	while (offset < blob->size && offset + header_bytes <= MIN(end, blob->size)) {
		const uint8_t *codelet = plan->blob + offset;
		uint64_t size = vm_field_in(codelet, header_bytes, layout->codelet_size);

		if (size < header_bytes || size > blob->size - offset)
			return false;
		vm_string_at(memory, vm_field_in(codelet, header_bytes, layout->codelet_name), name,
			     sizeof(name));

		bool is_entry = strstr(name, "method entry");
		plan->end = (uint32_t)(offset + size);
		alignment = alignment ?: find_alignment(codelet, header_bytes, size) ?: 1;
		plan->start = plan->entries[0] =
			(uint32_t)(roundup(blob->start + offset + header_bytes, alignment) -
				   blob->start);
		plan->at_entry = is_entry ? tracking_at_interpreted_entry(&plan->facts)
					  : tracking_in_interpreted_frame();
		plan->elsewhere = is_entry ? (struct tracking){ 0 } : plan->at_entry;
		if (!*name || !sweep(plan, &blob->swept))
			return false;
		offset += size;
	}
	return true;
}

static int by_start(const void *left, const void *right)
{
	const struct routine *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool sweep_routines(struct sweep_plan *plan, struct code_blob *blob)
{
	/* No call leads to these. */
	static const char *const odd_ones[] = { "Cont", "cont_", "catch_exception" };

	vector_sort(&blob->routines, by_start);
	plan->end = 0;
	vector_for_each(routine, &blob->routines) {
		if (routine->start < plan->end ||
		    find_prefix(routine->name, odd_ones, ARRAY_SIZE(odd_ones)))
			continue;
		plan->start = plan->entries[0] = routine->start;
		plan->end = routine->end;
		if (!sweep(plan, &blob->swept))
			return false;
	}
	return true;
}

bool blob_code_sweep(const struct memory *memory, const struct vm *vm,
		     const struct vm_object *header, struct code_blob *blob)
{
	if (blob->kind == BLOB_DISPATCH || blob->kind == BLOB_DIVERSION)
		return true;

	uint64_t start = vm_address_of(header, vm->layout.blob_code, blob->start) - blob->start;
	AUTO_FREE uint8_t *copy = malloc(blob->size);
	if (start >= blob->size || !copy || !memory_read(memory, blob->start, copy, blob->size))
		return false;

	struct sweep_plan plan = { .blob = copy,
				   .address = blob->start,
				   .start = (uint32_t)start,
				   .end = blob->size,
				   .facts = machine_interpreter_facts(vm->version),
				   .at_entry = tracking_at_entry(),
				   .entries = { (uint32_t)start } };
	if (blob->kind == BLOB_METHOD)
		return sweep_method(&vm->layout, header, &plan, blob);
	if (blob->kind == BLOB_INTERPRETER)
		return sweep_interpreter(memory, &vm->layout, &plan, blob);
	if (blob->kind == BLOB_ROUTINES)
		return sweep_routines(&plan, blob);
	if (blob->kind == BLOB_HANDLE_ENTRIES)
		plan.at_entry = tracking_at_interpreted_entry(&plan.facts);
	if (blob->kind != BLOB_STUB)
		plan.elsewhere = plan.at_entry;
	return sweep(&plan, &blob->swept);
}
