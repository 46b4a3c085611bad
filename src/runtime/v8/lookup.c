#include "runtime/v8/lookup.h"

#include "runtime/v8/optimised.h"
#include "runtime/v8/positions.h"

#define ATTEMPTS 2
#define MAX_FALSE_HEADERS 64
#define CODE_STREAM 32
#define CODE_KIND_MASK 15
#define MAX_CODE_BYTES (4 << 20)
#define PAGE_WORDS (PAGE_BYTES / V8_WORD_BYTES)

static bool look_up_interpreted(struct v8_inquiry *inquiry)
{
	uint64_t shared = inquiry->place->shared;
	uint64_t bytecode =
		v8_is_sampled_function(inquiry, &shared) ? v8_bytecode_of(inquiry, shared) : 0;

	return bytecode &&
	       v8_add_sampled_function(
		       inquiry, shared,
		       v8_position_in_bytecode(inquiry, bytecode, inquiry->place->bytecode_offset));
}

static bool look_up_baseline(struct v8_inquiry *inquiry, uint64_t code, uint64_t offset)
{
	const struct v8_code_layout *layout = inquiry->layout;
	uint64_t shared = inquiry->place->shared;
	uint64_t bytecode = v8_bytecode_behind(inquiry, code);
	int64_t bytecode_offset;

	if (!bytecode || !v8_is_sampled_function(inquiry, &shared) ||
	    v8_bytecode_of(inquiry, shared) != bytecode ||
	    !v8_read_table(inquiry, code, layout->code_positions) ||
	    !v8_heap_bytes(inquiry->heap, bytecode, (uint32_t)layout->bytecode_start,
			   &inquiry->other))
		return false;

	bool is_mapped =
		v8_baseline_bytecode(layout, v8_bytes_cursor(&inquiry->table),
				     v8_bytes_cursor(&inquiry->other), offset, &bytecode_offset);
	return v8_add_sampled_function(
		inquiry, shared,
		is_mapped ? v8_position_in_bytecode(inquiry, bytecode, bytecode_offset) : -1);
}

static bool is_code_of_stream(struct v8_inquiry *inquiry, uint64_t *code, uint64_t header)
{
	if (!inquiry->layout->has_streams)
		*code = header + 1;
	return (!inquiry->layout->has_streams ||
		v8_heap_field(inquiry->heap, *code, CODE_STREAM) == header + 1) &&
	       v8_heap_type(inquiry->heap, code) == inquiry->layout->code_type;
}

/* The code that a closure has now need not be what its frame runs, so the Code object is found from
 * the header before the machine code. The two point to each other. 0 if there is none. */
static uint64_t find_code(struct v8_inquiry *inquiry, uint64_t pc, uint64_t *start)
{
	const struct v8_code_layout *layout = inquiry->layout;
	uint64_t words[PAGE_WORDS];
	int tried = 0;

	for (uint64_t page = pc - pc % PAGE_BYTES;
	     pc - page < MAX_CODE_BYTES && memory_read(inquiry->memory, page, words, sizeof(words));
	     page -= PAGE_BYTES) {
		/* A header is aligned to two words at least, so its first two share a page. */
		for (size_t i = PAGE_WORDS; i; i -= 2) {
			uint64_t header = page + (i - 2) * V8_WORD_BYTES;
			uint64_t map = words[i - 2];
			uint64_t code = words[i - 1];

			*start = header + (uint64_t)layout->stream_start;
			if (*start > pc || !v8_is_object(map) || !v8_is_object(code) ||
			    (map | code) >> 48)
				continue;
			if (tried++ == MAX_FALSE_HEADERS)
				return 0;
			if (is_code_of_stream(inquiry, &code, header))
				return code;
		}
	}
	return 0;
}

static bool is_same_code(struct v8_inquiry *inquiry)
{
	uint64_t digest = v8_heap_code_digest(inquiry->heap, inquiry->place->pc);

	return digest && (!inquiry->place->code_digest || digest == inquiry->place->code_digest);
}

/* From 14, code that is given up is filled with traps, and keeps its tables. Such code of the
 * sampled function is taken for the code that was sampled. */
static bool is_wiped(struct v8_inquiry *inquiry)
{
	uint64_t pc = inquiry->place->pc;

	return inquiry->layout->wipes_code && inquiry->answer->is_of_function &&
	       (memory_word(inquiry->memory, pc - V8_WORD_BYTES) == V8_WIPED_CODE ||
		memory_word(inquiry->memory, pc) == V8_WIPED_CODE);
}

static enum v8_outcome look_up_compiled(struct v8_inquiry *inquiry)
{
	const struct v8_code_layout *layout = inquiry->layout;
	const struct v8_place *place = inquiry->place;
	uint64_t pc = place->pc - place->is_return;
	uint64_t start = 0;
	uint64_t code = find_code(inquiry, pc, &start);

	checked_reads_begin(inquiry->reads);
	if (code && !is_code_of_stream(inquiry, &code, start - (uint64_t)layout->stream_start))
		return V8_CHANGED;

	uint32_t size = (uint32_t)v8_heap_field(inquiry->heap, code, layout->code_size);
	int tier = (int)(v8_heap_field(inquiry->heap, code, layout->code_flags) & CODE_KIND_MASK) -
		   layout->baseline_kind;
	int last_tier = place->framing == V8_BEFORE_BASELINE_FRAME ? V8_BASELINE : V8_TURBOFAN;

	if (pc - start >= size)
		return is_same_code(inquiry) ? V8_UNOWNED_CODE : V8_CHANGED;
	if (tier < V8_BASELINE || tier > last_tier)
		return is_same_code(inquiry) ? V8_OTHER_CODE : V8_CHANGED;

	struct v8_code found = { code, start, size, tier };
	bool is_found = tier == V8_BASELINE ? look_up_baseline(inquiry, code, pc - start)
					    : v8_look_up_optimised(inquiry, &found);
	return is_found && (is_same_code(inquiry) || is_wiped(inquiry)) ? V8_FOUND : V8_CHANGED;
}

static enum v8_outcome look_up_place(struct v8_inquiry *inquiry)
{
	if (inquiry->place->pc)
		return look_up_compiled(inquiry);
	checked_reads_begin(inquiry->reads);
	return look_up_interpreted(inquiry) ? V8_FOUND : V8_CHANGED;
}

void v8_look_up(const struct v8_build *build, const struct memory *memory,
		const struct v8_place *place, bool has_names, struct v8_answer *answer)
{
	struct checked_reads *reads = checked_reads_new(*memory);
	AUTO_FREE struct v8_heap *heap = reads ? v8_heap_new(&build->layout, &reads->memory) : NULL;

	for (int attempt = 0; heap && attempt < ATTEMPTS; attempt++) {
		struct v8_inquiry inquiry = { .heap = heap,
					      .reads = reads,
					      .memory = &reads->memory,
					      .layout = &build->code,
					      .place = place,
					      .has_names = has_names,
					      .answer = answer };
		enum v8_outcome outcome = look_up_place(&inquiry);
		bool holds = checked_reads_hold(reads);

		vector_free(&inquiry.table);
		vector_free(&inquiry.other);
		answer->outcome = holds ? outcome : V8_CHANGED;
		if (answer->outcome != V8_FOUND)
			v8_answer_clear(answer);
		if (holds)
			break;
	}
	checked_reads_free(reads);
}

void v8_answer_clear(struct v8_answer *answer)
{
	answer->is_of_function = false;
	for (; answer->count; answer->count--) {
		free(answer->calls[answer->count - 1].function.name);
		free(answer->calls[answer->count - 1].function.file);
	}
}
