/* An address takes several instructions to make, so this follows what each register holds. */

#include "native/arm64/decode.h"
#include "python/interpreter/machine_code.h"
#include "python/interpreter/stored_pointer.h"

/* Several times the largest evaluator. */
#define MAX_CONSTRUCTOR_BYTES (16 << 10)
#define MAX_ACCESSOR_BYTES 128

/* A larger offset is split: a multiple of this is added first. */
#define OFFSET_UNIT 4096

#define REGISTER_FIELD 0x1f
#define WORD_READ_THREAD_POINTER 0xd53bd040

/* The sum of a number and of what the other members say. */
struct sum {
	uint64_t number;
	uint64_t variable; /* the address of one whose value is added, or 0 */
	bool has_thread_pointer;
	bool has_unknown;
};

static const struct sum unknown = { .has_unknown = true };

struct registers {
	struct sum values[REGISTER_COUNT];
	struct sum sources[REGISTER_COUNT]; /* where each was loaded from */
};

/* A pass over a function's instructions, in the order in which they lie. */
struct scan {
	struct code_reader reader;
	uint64_t end;
	uint64_t at;
	struct instruction next;
	struct registers now; /* before `next` */
	/* The nearest place that a branch leads to, and how it leaves the registers. */
	uint64_t branch_target;
	struct registers at_branch;
};

bool python_code_calls(const struct image *image, struct image_symbol code, uint64_t target)
{
	struct code_reader reader = { .image = image };

	for (uint64_t done = 0; done < MIN(code.size, MAX_CONSTRUCTOR_BYTES);
	     done += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(&reader, code.address + done);

		if (next.operation == OPERATION_CALL && next.target == target)
			return true;
	}
	return false;
}

static bool is_constant(struct sum sum)
{
	return !sum.variable && !sum.has_thread_pointer && !sum.has_unknown;
}

static struct sum add(struct sum left, struct sum right)
{
	if ((left.variable && right.variable) ||
	    (left.has_thread_pointer && right.has_thread_pointer))
		return unknown;
	return (struct sum){ left.number + right.number, left.variable | right.variable,
			     left.has_thread_pointer || right.has_thread_pointer,
			     left.has_unknown || right.has_unknown };
}

static struct sum value_of(const struct scan *scan, uint8_t number, int64_t offset)
{
	return number < REGISTER_SP
		       ? add(scan->now.values[number], (struct sum){ .number = (uint64_t)offset })
		       : unknown;
}

/* The decoder leaves this form out: ldr Xt, [Xn, Xm]. */
static bool is_indexed_load(uint32_t word)
{
	return (word & 0xffe0fc00) == 0xf8606800;
}

static bool stores_int(const struct instruction *instruction)
{
	return instruction->operation == OPERATION_STORE &&
	       (instruction->word & 0xfe800000) == 0xb8000000;
}

static uint8_t first_register(const struct instruction *instruction)
{
	return instruction->word & REGISTER_FIELD;
}

/* The address that the next instruction loads from or stores to. */
static struct sum accessed(const struct scan *scan)
{
	const struct instruction *next = &scan->next;

	if (is_indexed_load(next->word))
		return add(value_of(scan, next->word >> 5 & REGISTER_FIELD, 0),
			   value_of(scan, next->word >> 16 & REGISTER_FIELD, 0));
	return next->operation == OPERATION_LOAD || next->operation == OPERATION_STORE
		       ? value_of(scan, next->base, next->offset)
		       : unknown;
}

/* What the next instruction leaves in its first register. */
static struct sum result_of(const struct scan *scan)
{
	const struct instruction *next = &scan->next;
	struct sum old = value_of(scan, next->first, 0);
	struct sum address = accessed(scan);

	switch (next->operation) {
	case OPERATION_CONSTANT:
	case OPERATION_ADDRESS:
		return (struct sum){ .number = next->target };
	case OPERATION_INSERT:
		old.number &= ~((uint64_t)UINT16_MAX << next->offset);
		old.number |= next->target << next->offset;
		return is_constant(old) ? old : unknown;
	case OPERATION_ADD:
		return value_of(scan, next->base, next->offset);
	case OPERATION_ADD_REGISTER:
		return next->offset == 1
			       ? add(value_of(scan, next->base, 0), value_of(scan, next->second, 0))
			       : unknown;
	case OPERATION_LOAD:
		return next->first != NO_REGISTER && is_constant(address) && address.number
			       ? (struct sum){ .variable = address.number }
			       : unknown;
	default:
		return (next->word & ~REGISTER_FIELD) == WORD_READ_THREAD_POINTER
			       ? (struct sum){ .has_thread_pointer = true }
			       : unknown;
	}
}

static void forget(struct registers *registers, uint32_t numbers)
{
	for (int i = 0; i < REGISTER_PC; i++) {
		if (numbers >> i & 1)
			registers->values[i] = registers->sources[i] = unknown;
	}
}

/* A TLS descriptor is a function and its argument. That function is passed the descriptor, gives
 * an offset from the thread pointer, and changes no other register. */
static void apply_call(struct scan *scan)
{
	const uint32_t temporaries = ((1U << REGISTER_X19) - 1) | 1U << REGISTER_LR;
	struct sum descriptor = scan->now.values[REGISTER_X0];
	bool is_of_descriptor = scan->next.operation == OPERATION_CALL_REGISTER &&
				is_constant(descriptor) && descriptor.number &&
				value_of(scan, scan->next.base, 0).variable == descriptor.number;

	forget(&scan->now, is_of_descriptor ? 1U << REGISTER_X0 : temporaries);
	if (is_of_descriptor)
		scan->now.values[REGISTER_X0] =
			(struct sum){ .variable = descriptor.number + sizeof(uint64_t) };
}

static void apply(struct scan *scan)
{
	const struct instruction *next = &scan->next;
	uint8_t first = first_register(next);
	struct sum result = result_of(scan);
	struct sum source = accessed(scan);
	struct sum moved = value_of(scan, next->base, next->writeback);

	if ((next->operation == OPERATION_BRANCH || next->operation == OPERATION_JUMP) &&
	    next->target > scan->at &&
	    (scan->branch_target <= scan->at || next->target < scan->branch_target)) {
		scan->branch_target = next->target;
		scan->at_branch = scan->now;
	}
	if (is_call(next))
		apply_call(scan);
	forget(&scan->now, falls_through(next) ? next->written : UINT32_MAX);
	if (next->writeback)
		scan->now.values[next->base] = moved;
	if (next->written >> first & 1) {
		scan->now.values[first] = result;
		scan->now.sources[first] = source;
	}
}

static struct scan scan_of(const struct image *image, uint64_t start, uint64_t size)
{
	struct scan scan = { .reader.image = image,
			     .end = start + size,
			     .at = start - INSTRUCTION_BYTES,
			     .next = arm64_decode_word(WORD_NOP, 0) };

	forget(&scan.now, UINT32_MAX);
	return scan;
}

static bool advance(struct scan *scan)
{
	apply(scan);
	scan->at += INSTRUCTION_BYTES;
	if (scan->at == scan->branch_target)
		scan->now = scan->at_branch;
	scan->next = arm64_decode(&scan->reader, scan->at);
	return scan->at < scan->end;
}

/* Where a function without branches loads its result from. */
static struct sum source_of_result(const struct image *image, struct image_symbol function)
{
	for (struct scan scan = scan_of(image, function.address, MAX_ACCESSOR_BYTES);
	     advance(&scan);) {
		if (scan.next.operation == OPERATION_RETURN)
			return scan.now.sources[REGISTER_X0];
		if (is_control(&scan.next) && !is_call(&scan.next))
			break;
	}
	return unknown;
}

/* A program adds a constant to the thread pointer. A library adds what a descriptor gives, or an
 * entry of its global offset table, which reads like the argument of one. */
struct thread_local_place python_code_returned_thread_local(const struct image *image,
							    struct image_symbol function)
{
	struct sum source = source_of_result(image, function);

	return source.has_thread_pointer && !source.has_unknown
		       ? (struct thread_local_place){ source.number, source.variable }
		       : (struct thread_local_place){ 0 };
}

/* The address of a variable that is not static may come from the global offset table. */
static struct counter_place place_of(const struct image *image, struct sum address)
{
	GElf_Shdr table;

	if (address.variable && image_section(image, ".got", &table) &&
	    address.variable - table.sh_addr < table.sh_size) {
		uint64_t pointer = python_stored_pointer(image, address.variable);

		if (!pointer)
			return (struct counter_place){ 0 };
		address.number += pointer;
		address.variable = 0;
	}
	return address.has_thread_pointer || (int64_t)address.number <= 0
		       ? (struct counter_place){ 0 }
		       : (struct counter_place){ address.number, !is_constant(address) };
}

struct counter_place python_code_copied_counter(const struct image *image,
						struct image_symbol function, uint32_t member)
{
	struct counter_place copied = { 0 };
	uint64_t copied_at = 0;

	for (struct scan scan =
		     scan_of(image, function.address, MIN(function.size, MAX_CONSTRUCTOR_BYTES));
	     advance(&scan);) {
		if (!stores_int(&scan.next))
			continue;

		struct counter_place stored = place_of(image, accessed(&scan));
		/* The counter lies far into the interpreter. A small offset has lost its first
		 * part. */
		if (stored.where >= OFFSET_UNIT && stored.where == copied.where &&
		    stored.is_member == copied.is_member &&
		    scan.at - copied_at < MAX_ACCESSOR_BYTES)
			return copied;
		if (stored.is_member && stored.where == member) {
			copied = place_of(image, scan.now.sources[first_register(&scan.next)]);
			copied_at = scan.at;
		}
	}
	return (struct counter_place){ 0 };
}

uint64_t python_code_first_variable(const struct image *image, struct image_symbol function)
{
	for (struct scan scan =
		     scan_of(image, function.address, MIN(function.size, MAX_ACCESSOR_BYTES));
	     advance(&scan);) {
		struct sum address = accessed(&scan);

		if (is_constant(address))
			return address.number;
	}
	return 0;
}

uint64_t python_code_returned_variable(const struct image *image, struct image_symbol function)
{
	struct sum source = source_of_result(image, function);

	return is_constant(source) ? source.number : 0;
}

uint64_t python_code_raised_flag(const struct image *image, struct image_symbol function)
{
	for (struct scan scan =
		     scan_of(image, function.address, MIN(function.size, MAX_CONSTRUCTOR_BYTES));
	     advance(&scan);) {
		struct sum value = value_of(&scan, first_register(&scan.next), 0);
		struct sum address = accessed(&scan);

		if (stores_int(&scan.next) && is_constant(value) && value.number == 1 &&
		    is_constant(address))
			return address.number;
	}
	return 0;
}
