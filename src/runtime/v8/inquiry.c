#include "runtime/v8/inquiry.h"

#include "runtime/v8/positions.h"

bool v8_read_table(struct v8_inquiry *inquiry, uint64_t owner, int32_t field)
{
	return v8_heap_bytes(inquiry->heap, v8_heap_field(inquiry->heap, owner, field),
			     V8_ARRAY_START, &inquiry->table);
}

bool v8_add_call(struct v8_inquiry *inquiry, uint64_t shared, bool wants_names, int32_t position)
{
	struct v8_answer *answer = inquiry->answer;
	struct v8_found_call *call = &answer->calls[answer->count];

	if (answer->count == V8_MAX_INLINED_CALLS ||
	    !v8_heap_function(inquiry->heap, shared, wants_names, &call->function))
		return false;
	call->position = position;
	answer->count++;
	return true;
}

bool v8_is_sampled_function(struct v8_inquiry *inquiry, uint64_t *shared)
{
	struct v8_identity identity;

	if (!v8_heap_identify(inquiry->heap, *shared, &identity))
		return false;
	*shared = identity.shared;
	return v8_function_id(inquiry->place->thread, inquiry->place->shared, identity.serial) ==
	       inquiry->place->function_id;
}

bool v8_add_sampled_function(struct v8_inquiry *inquiry, uint64_t shared, int32_t position)
{
	inquiry->answer->is_of_function = true;
	return v8_add_call(inquiry, shared, !inquiry->has_names, position);
}

uint64_t v8_bytecode_behind(struct v8_inquiry *inquiry, uint64_t data)
{
	const struct v8_code_layout *layout = inquiry->layout;
	int type = v8_heap_type(inquiry->heap, &data);

	if (type == layout->code_type) {
		data = v8_heap_field(inquiry->heap, data, layout->code_data);
		type = v8_heap_type(inquiry->heap, &data);
	}
	if (type == layout->interpreter_data_type) {
		data = v8_heap_field(inquiry->heap, data, V8_FIRST_FIELD);
		type = v8_heap_type(inquiry->heap, &data);
	}
	return type == layout->bytecode_type ? data : 0;
}

uint64_t v8_bytecode_of(struct v8_inquiry *inquiry, uint64_t shared)
{
	return v8_bytecode_behind(
		inquiry, v8_heap_field(inquiry->heap, shared, inquiry->layout->shared_data));
}

int32_t v8_position_in_bytecode(struct v8_inquiry *inquiry, uint64_t bytecode, int64_t offset)
{
	struct v8_position position;

	return offset < v8_small_integer(v8_heap_field(inquiry->heap, bytecode, V8_FIRST_FIELD)) &&
			       v8_read_table(inquiry, bytecode,
					     inquiry->layout->bytecode_positions) &&
			       v8_position_find(inquiry->layout, v8_bytes_cursor(&inquiry->table),
						offset, &position)
		       ? position.offset
		       : -1;
}
